package views

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/hub/boards/items"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

const (
	// handoffBytes leaves room under 8,000 for the counts of what was left out.
	handoffBytes = 7800
	// The decisions leave reserveBytes to the other lists.
	reserveBytes = 1200
	nameBytes    = 200

	// Of each step's output, a handoff names outputKeys keys and repeats the scalars up to scalarBytes.
	outputKeys  = 16
	keyBytes    = 60
	scalarBytes = 120
	// largeOutputs is how many outputs it may fetch from outside the journal.
	largeOutputs = 2
)

type handoffOut struct {
	Run      run.Row      `json:"run"`
	WorkItem *items.Brief `json:"workItem,omitzero"`
	// HeadHash covers the run's whole record; verify_run rechecks it.
	HeadHash    string       `json:"headHash"`
	WaitingFor  engine.Party `json:"waitingFor,omitzero"`
	NextAction  string       `json:"nextAction"`
	NextActions []run.Action `json:"next_actions"`
	// Approvals are the run's questions, oldest first: the decided, then the open.
	Approvals     []decision        `json:"approvals"`
	ApprovalCount int               `json:"approvalCount"`
	Budget        engine.Budget     `json:"budget,omitzero"`
	BudgetStatus  *run.BudgetStatus `json:"budgetStatus,omitzero"`
	BudgetStop    *run.BudgetStop   `json:"budgetStop,omitzero"`
	Usage         engine.Usage      `json:"usage,omitzero"`
	// Output is the workflow's top-level output, if it has one.
	Output    jsonx.Raw      `json:"output,omitzero"`
	Outputs   []outputDigest `json:"outputs"`
	Artifacts []artifactLink `json:"artifacts"`
	// Deliveries are the run's notices, hooks, response and chain, oldest first.
	Deliveries  []run.Delivery `json:"deliveries,omitempty"`
	Diagnostics *Diagnosis     `json:"diagnostics"`
	Flow        flowDigest     `json:"flow"`
	run.Links
	// Truncated names the lists that were cut short.
	Truncated []string `json:"truncated,omitempty"`
}

type decision struct {
	ID   string      `json:"id"`
	Step string      `json:"step,omitzero"`
	Pass int         `json:"pass,omitzero"`
	Kind engine.Kind `json:"kind"`
	// Status is pending, or the last word of the decision's event.
	Status    string     `json:"status"`
	Choice    string     `json:"choice,omitzero"`
	DecidedBy string     `json:"decidedBy,omitzero"`
	Relayed   bool       `json:"relayed,omitzero"`
	DecidedAt stamp.Time `json:"decidedAt,omitzero"`
	// AgreedBy are the others of a quorum who made the same choice.
	AgreedBy string `json:"agreedBy,omitzero"`
	Comment  string `json:"comment,omitzero"`
	// Values are left to get_approval when they are long, as a correction always is.
	Values jsonx.Raw `json:"values,omitzero"`
	Edited bool      `json:"edited,omitzero"`
}

type outputDigest struct {
	Step      string    `json:"step"`
	SizeBytes int       `json:"sizeBytes"`
	Keys      []string  `json:"keys,omitempty"`
	MoreKeys  int       `json:"moreKeys,omitzero"`
	Scalars   jsonx.Raw `json:"scalars,omitzero"`
}

type flowDigest struct {
	CurrentStep string                `json:"currentStep,omitzero"`
	Counts      map[engine.Status]int `json:"counts"`
	Steps       []stepDigest          `json:"steps"`
}

type stepDigest struct {
	ID       string        `json:"id"`
	Status   engine.Status `json:"status"`
	Progress string        `json:"progress,omitzero"`
}

// handoff clips every text outside its lists, and then gives the lists what room is left, the most wanted first.
func (s *Service) handoff(ctx context.Context, call *ops.Call, in *runRef) (*handoffOut, error) {
	r, err := s.Runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	links, moreLinks, err := s.artifactLinks(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	summary, decided := r.Summary(), decisions(narrate(call, r))
	out := &handoffOut{
		Run: summary.Row(call), HeadHash: r.Hash(), WaitingFor: summary.WaitingFor, NextAction: advice(&summary), ApprovalCount: len(decided),
		Budget: r.State.Start.Budget, Diagnostics: diagnose(r, summary.Status, summary.WaitingFor), Links: r.Links(),
		BudgetStatus: r.BudgetStatus(), BudgetStop: r.BudgetStop(), Usage: engine.TotalUsage(r.State.Usage),
		Flow: flowDigest{CurrentStep: r.CurrentStep(), Counts: map[engine.Status]int{}},
	}
	if out.WorkItem, err = items.OfRun(ctx, call, r); err != nil {
		return nil, err
	}
	if it := out.WorkItem; it != nil {
		it.Title = shorten.InJSON(it.Title, nameBytes)
	}
	row := &out.Run
	for _, text := range []*string{&row.WorkflowName, &row.Title, &row.Error, &row.Origin.Label, &row.Origin.ScheduleName} {
		*text = shorten.InJSON(*text, nameBytes)
	}
	steps := make([]stepDigest, len(r.Def.Steps))
	for i, step := range r.Def.Steps {
		steps[i] = stepDigest{step.Name, stepStatus(r, step), r.Progress(step).Text}
		out.Flow.Counts[steps[i].Status]++
	}
	outputs, moreOutputs := digests(r)

	p := &packer{room: handoffBytes - len(jsonx.Must(out))}
	if all, _ := fit(decided, p.room-reserveBytes); len(all) < len(decided) {
		for i := range decided {
			decided[i].Comment = ""
		}
	}
	out.Approvals = pack(p, "approvals", decided, p.room-reserveBytes, false)
	out.NextActions = pack(p, "next_actions", bareActions(r), p.room/2, false)
	deliveries := r.Deliveries()
	slices.Reverse(deliveries)
	out.Deliveries = pack(p, "deliveries", deliveries, p.room/3, false)
	slices.Reverse(out.Deliveries)
	out.Artifacts = pack(p, "artifacts", links, p.room/2, moreLinks)
	if end := r.State.End; end != nil && !end.Output.IsZero() {
		var omitted []string
		if out.Output, omitted = r.Outputs(p.room / 2); omitted != nil {
			p.cut = append(p.cut, "output")
		}
		p.room -= len(out.Output) + len(`"output":,"output",`)
	}
	out.Outputs = pack(p, "outputs", outputs, p.room*3/4, moreOutputs)
	out.Flow.Steps = pack(p, "flow", steps, p.room, false)
	slices.Reverse(out.Approvals)
	slices.Reverse(out.Outputs)
	out.Truncated = p.cut
	return out, r.Err()
}

// packer shares out the room in a reply.
type packer struct {
	room int
	cut  []string
}

// pack returns the first items that fit their share. more says that the list was short already.
func pack[T any](p *packer, name string, all []T, share int, more bool) []T {
	kept, used := fit(all, share)
	if p.room -= used; more || len(kept) < len(all) {
		p.cut = append(p.cut, name)
	}
	return kept
}

// decisions lists the run's questions, the latest first.
func decisions(n *narrator) (list []decision) {
	for _, q := range slices.Backward(slices.Concat(n.run.State.Closed, n.run.State.Open)) {
		item := decision{ID: q.ID, Step: q.Step, Pass: n.pass(&engine.Event{Step: q.Step, Pass: q.Pass}), Kind: q.Kind, Status: "pending"}
		if d := q.Decision; d != nil {
			var agreed []string
			for _, v := range q.Votes {
				if v.Choice == d.Choice && v.By != d.By {
					agreed = append(agreed, v.By)
				}
			}
			item.Status, item.Choice, item.DecidedBy, item.DecidedAt = n.outcome(d), shorten.InJSON(d.Choice, nameBytes), shorten.InJSON(d.By, nameBytes), q.DecidedAt
			if item.Relayed, item.Edited = d.Relayed, !d.Output.IsZero(); len(d.Values.JSON) <= detailBytes {
				item.Values = d.Values.JSON
			}
			item.AgreedBy, item.Comment = shorten.InJSON(strings.Join(agreed, ", "), nameBytes), shorten.InJSON(d.Comment, nameBytes)
		}
		list = append(list, item)
	}
	return list
}

// bareActions are the next actions without their prompts and schemas, which get_run_status has.
func bareActions(r *run.Run) []run.Action {
	actions := r.NextActions(r.Seq)
	for i, a := range actions {
		if a.Instruction.CallWith.Params != nil {
			a.Instruction.CallWith.Params = run.Object(nil)
		}
		if a.Instruction.CallWith.Values != nil {
			a.Instruction.CallWith.Values = run.Object(nil)
		}
		actions[i] = run.Action{Instruction: a.Instruction, HumanReadable: shorten.InJSON(a.HumanReadable, nameBytes), Orientation: a.Orientation}
	}
	return actions
}

// digests describes the outputs of the last completed steps, the last first.
func digests(r *run.Run) (list []outputDigest, more bool) {
	large := 0
	for _, step := range slices.Backward(r.Def.Steps) {
		if r.State.Of(step).Status != engine.Completed || step.Kind == definition.Finalizer {
			continue
		}
		if len(list) == shown {
			return list, true
		}
		d := outputDigest{Step: step.Name, SizeBytes: r.OutputSize(step)}
		if items := r.Progress(r.Holder(step)).Items; items != nil {
			d.describe(fmt.Appendf(nil, `{"results":[],"count":%d,"failed":[]}`, items.Total))
		} else if d.SizeBytes <= engine.InlineLimit {
			d.describe(r.Preview(step))
		} else if large++; large <= largeOutputs {
			d.describe(r.Preview(step))
		}
		list = append(list, d)
	}
	return list, false
}

func (d *outputDigest) describe(output jsonx.Raw) {
	var scalars []jsonx.Pair
	for key, value := range jsonx.Members(output) {
		if len(d.Keys) == outputKeys {
			d.MoreKeys++
			continue
		}
		d.Keys = append(d.Keys, shorten.InJSON(key, keyBytes))
		if kind := value.Kind(); kind != '{' && kind != '[' && len(key) <= keyBytes && len(value) <= scalarBytes && !sensitive(key) {
			scalars = append(scalars, jsonx.Pair{Name: key, Value: value})
		}
	}
	if scalars != nil {
		d.Scalars = jsonx.Object(scalars...)
	}
}

var (
	credentialWords = []string{"token", "secret", "passw", "passphrase", "credential", "authorization", "cookie", "apikey", "accesskey", "privatekey"}
	separators      = strings.NewReplacer("_", "", "-", "")
)

// sensitive guesses from its key that a value is a credential. Stored secrets
// are redacted already, but a step may return one that the hub does not know,
// and handoffs are made to be passed on.
func sensitive(key string) bool {
	key = separators.Replace(strings.ToLower(key))
	return slices.ContainsFunc(credentialWords, func(word string) bool { return strings.Contains(key, word) })
}
