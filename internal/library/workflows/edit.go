package workflows

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

// edit is a checked change that has not been staged yet.
type edit struct {
	// was and previous, its bundle, are nil for a new slug.
	was      *Workflow
	previous *Bundle
	next     Workflow
	bundle   *Bundle
	warnings []string
}

// apply stages an edit, and tells OnDisable if it disables the workflow.
func (s *Service) apply(ctx context.Context, call *ops.Call, e *edit) (*Described, error) {
	if e.was != nil {
		if err := checkSafeguards(call.Caller, e.previous, e.bundle); err != nil {
			return nil, err
		}
	}
	w, err := put(ctx, call.Tx, e.was, e.next, e.bundle, call.Caller.Name, call.Now)
	if err != nil {
		return nil, err
	}
	call.Target, call.Detail = w.Slug, fmt.Sprintf("version %d, enabled %t", w.Version, w.Enabled)
	if e.was != nil && e.was.Enabled && !w.Enabled {
		for _, tell := range s.OnDisable {
			if err := tell(ctx, call, w.Slug); err != nil {
				return nil, err
			}
		}
	}
	return described(w, e.bundle), nil
}

// Over returns f laid over outer. A REST client may send a definition as the
// whole body, so that its fields stand beside the workflow argument, not in it.
func (f Fields) Over(outer Fields) Fields { return ops.Overlay(outer, f) }

// flat moves the nested Program up.
func (f Fields) flat() (Fields, error) {
	nested := valueOr(f.Nested, Program{})
	if f.Source != "" && nested.Source != "" && f.Source != nested.Source {
		return f, refuse("the source is given twice, with different text; give it once")
	}
	f.Program, f.Nested = ops.Overlay(f.Program, nested), nil
	return f, nil
}

// bundleOf returns the source that p asks for, checked. previous is nil unless p changes a workflow.
func (s *Service) bundleOf(ctx context.Context, call *ops.Call, p Program, previous *Bundle) (*Bundle, []string, error) {
	b, warnings, err := s.sourceOf(ctx, call, p, previous)
	if err == nil && p.Settings != nil {
		b, err = b.withSettings(call.Caller, p.Settings)
	}
	return b, warnings, err
}

func (s *Service) sourceOf(ctx context.Context, call *ops.Call, p Program, previous *Bundle) (*Bundle, []string, error) {
	var c content
	if previous != nil {
		c = previous.content()
	}
	if p.Source == "" && p.BundleID != "" {
		source, err := findSource(ctx, call.Tx, p.BundleID)
		if err != nil {
			return nil, nil, err
		}
		// A published source knows its language, whatever an earlier describe_workflow said.
		c, p.Language = source.Content, ""
	} else if strings.TrimSpace(p.Source) == "" && (previous == nil || p.Source != "" || p.Entry != "") {
		const problem = "workflow.source or workflow.bundleId is required; the server reads no entry path"
		return nil, nil, refuse(problem).Coded("workflow_source_required")
	}
	c, err := c.revised(p)
	if err != nil {
		return nil, nil, err
	}
	if previous != nil && bytes.Equal(jsonx.Must(c), jsonx.Must(previous.content())) {
		return previous, nil, nil
	}
	return s.check(c, previous)
}

// Create stages a submission as a workflow, in place of any that has its slug. The caller must be an admin.
func (s *Service) Create(ctx context.Context, call *ops.Call, sub Submission) (w *Described, warnings []string, err error) {
	if !call.Caller.Has(ops.Admin) {
		return nil, nil, fault.Forbidden("Registering a workflow needs a token with the admin scope. Give steps instead, or ask the operator.").
			With(struct {
				Required []ops.Scope `json:"required"`
			}{ops.Admins})
	}
	e, err := s.replacement(ctx, call, sub)
	if err != nil {
		return nil, nil, err
	}
	call.Audit = "workflow.created"
	w, err = s.apply(ctx, call, e)
	return w, e.warnings, err
}

// replacement checks a whole workflow. Of an earlier one with the slug, the history stays, and the safeguards that sub leaves out.
func (s *Service) replacement(ctx context.Context, call *ops.Call, sub Submission) (*edit, error) {
	f, err := sub.flat()
	if err != nil {
		return nil, err
	}
	source, warnings, err := s.bundleOf(ctx, call, f.Program, nil)
	if err != nil {
		return nil, err
	}
	slug := cmp.Or(sub.Slug, source.Def.ID, definition.Slug(valueOr(f.Name, "")))
	e := &edit{next: Workflow{Slug: slug, Enabled: true, CreatedAt: call.Now}}
	usable := slug != "" && (slug == source.Def.ID || isToken(slug, maxName))
	if usable {
		if e.was, err = records.Get(ctx, call.Tx, slug); err != nil {
			return nil, err
		}
	}
	if e.was != nil {
		if e.previous, err = s.Bundle(ctx, call.Tx, e.was.Bundle); err != nil {
			return nil, err
		}
		kept := e.previous.overrides()
		if e.next = *e.was; !sub.KeepFields {
			kept = e.previous.Policy.safeguards()
			e.next.Category, e.next.Keywords, e.next.Enabled = "", nil, true
		}
		f = ops.Overlay(kept, f)
	}
	if e.bundle, err = source.with(slug, f); err != nil {
		return nil, err
	}
	if !usable {
		return nil, refuse(fmt.Sprintf("give a slug of 1 to %d letters, digits, hyphens, underscores and dots, not %.60q", maxName, slug))
	}
	if problems := s.misfits(e.bundle); problems != nil {
		return nil, refuse(problems...)
	}
	if e.was != nil {
		warnings = append(warnings, lostGuards(e.previous.Policy, e.bundle.Policy)...)
	}
	e.next.catalog(f)
	e.warnings = append(warnings, s.Missing(e.bundle)...) //nolint:gocritic // The slice is this function's own.
	return e, nil
}

type updateIn struct {
	ID       string      `json:"id" required:"true" alias:"capability,slug,workflow_id"`
	Workflow *Submission `json:"workflow" alias:"patch" doc:"What to change: name, description, category, keywords, inputSchema, outputSchema, requiredRunnerTags, requiredSkills, requiredAgents, approvalPolicy, maxRunMinutes, enabled, source, files, language, bundleId, secrets, hooks, adminOnly"`
	Fields
}

func (s *Service) update(ctx context.Context, call *ops.Call, in *updateIn) (*workflowOut, error) {
	w, previous, err := s.Current(ctx, call.Tx, in.ID)
	if err != nil {
		return nil, err
	}
	patch := valueOr(in.Workflow, Submission{})
	f, err := patch.Over(in.Fields).flat()
	if err != nil {
		return nil, err
	}
	source, warnings, err := s.bundleOf(ctx, call, f.Program, previous)
	if err != nil {
		return nil, err
	}
	kept := previous.overrides()
	if source.Language != "" {
		// Code has no heading of its own to fall back on.
		was := headingOf(previous.Def)
		kept.Name, kept.Description, kept.InputSchema = &was.Name, &was.Description, was.InputSchema
	}
	e := &edit{was: w, previous: previous, next: *w}
	if e.bundle, err = source.with(w.Slug, ops.Overlay(kept, f)); err != nil {
		return nil, err
	}
	if patch.Slug != "" && patch.Slug != w.Slug {
		warnings = append(warnings, "slug was ignored, because a workflow keeps its slug. Call create_workflow for another.")
	}
	e.next.catalog(f)
	shown, err := s.apply(ctx, call, e)
	return &workflowOut{Workflow: shown, Warnings: warnings}, err
}

func (s *Service) disable(ctx context.Context, call *ops.Call, in *selector) (*workflowOut, error) {
	w, b, err := s.Current(ctx, call.Tx, in.ID)
	if err != nil {
		return nil, err
	}
	e := &edit{was: w, previous: b, next: *w, bundle: b}
	e.next.Enabled = false
	shown, err := s.apply(ctx, call, e)
	return &workflowOut{Workflow: shown, Deleted: true}, err
}
