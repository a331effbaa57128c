package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/control"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// A run pins at most maxPinned entries of a kind, and briefingBytes in all.
	maxPinned     = 64
	briefingBytes = 256 << 10

	codeTooLarge = "catalog_too_large"
)

// Prepare is the run.Preparer that pins the agents and skills which a workflow requires.
// It reads nothing when there are none, or when the request has its own, as a retry does.
func Prepare(ctx context.Context, call *ops.Call, req *run.Request) error {
	policy := req.Target.Policy
	if req.Briefing != nil || len(policy.Agents)+len(policy.Skills) == 0 {
		return nil
	}
	var briefing run.Briefing
	var absent missing
	roles, err := agents.usable(ctx, call.Tx, policy.Agents, &absent.Agents, func(a Agent) bool { return *a.Enabled })
	if err != nil {
		return err
	}
	wanted := slices.Clone(policy.Skills)
	for _, e := range roles {
		a := e.Fields
		wanted = append(wanted, a.SkillSlugs...)
		briefing.Agents = append(briefing.Agents, run.Brief{
			Slug: a.Slug, Version: e.Version, Name: a.Name, Description: valueOf(a.Description), Instructions: valueOf(a.Instructions), Tools: a.Tools,
		})
	}
	methods, err := skills.usable(ctx, call.Tx, wanted, &absent.Skills, func(s Skill) bool { return *s.Enabled })
	if err != nil {
		return err
	}
	for _, e := range methods {
		s := e.Fields
		briefing.Skills = append(briefing.Skills, run.Brief{Slug: s.Slug, Version: e.Version, Name: s.Name, Description: valueOf(s.Description), Body: valueOf(s.Body)})
	}
	if absent.Agents != nil || absent.Skills != nil {
		return absent.refusal()
	}
	encoded := jsonx.Must(briefing)
	if len(encoded) > briefingBytes {
		return fault.Conflict("The workflow's agents and skills take %d KiB, and a run holds %d. Ask an admin to require fewer or shorten them.",
			len(encoded)>>10, briefingBytes>>10).Coded(codeTooLarge)
	}
	req.Briefing = encoded
	return nil
}

// Inspect is the control.Inspector that tells what Prepare would refuse.
func Inspect(ctx context.Context, call *ops.Call, _ control.Request, n *control.Negotiation) error {
	err := Prepare(ctx, call, &n.Run)
	if refusal := fault.As(err); refusal != nil && !refusal.Retryable {
		n.Refuse(refusal)
		return nil
	}
	return err
}

// usable returns each enabled entry that slugs name, once and in order, and adds the other slugs to absent.
func (k *kind[F]) usable(ctx context.Context, tx *store.Tx, slugs []string, absent *[]string, enabled func(F) bool) ([]*Entry[F], error) {
	var distinct []string
	for _, slug := range slugs {
		if !slices.Contains(distinct, slug) {
			distinct = append(distinct, slug)
		}
		if len(distinct) > maxPinned {
			return nil, fault.Conflict("The workflow needs over %d %ss. Ask an admin to require fewer.", maxPinned, k.Name).Coded(codeTooLarge)
		}
	}
	records := k.records()
	entries, err := records.GetMany(ctx, tx, distinct)
	entries = slices.DeleteFunc(entries, func(e *Entry[F]) bool { return !enabled(e.Fields) })
	for _, slug := range distinct {
		if !slices.ContainsFunc(entries, func(e *Entry[F]) bool { return records.ID(e) == slug }) {
			*absent = append(*absent, shorten.To(slug, itemLength))
		}
	}
	return entries, err
}

// missing names what a run needs and the catalog cannot give.
type missing struct {
	Agents []string `json:"missingAgents,omitempty"`
	Skills []string `json:"missingSkills,omitempty"`
}

func (m missing) refusal() error {
	var names []string
	for _, slug := range m.Agents {
		names = append(names, fmt.Sprintf("agent %q", slug))
	}
	for _, slug := range m.Skills {
		names = append(names, fmt.Sprintf("skill %q", slug))
	}
	return fault.Conflict("The workflow needs what the catalog lacks or has disabled: %s. Ask an admin to call create_agent or create_skill.",
		strings.Join(names, ", ")).Coded("catalog_missing").With(m)
}
