package steptools

import (
	"cmp"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/run"
)

// previewsBudget is how much of pending_gates may be previews, messages and forms. Past it, get_approval has them.
const previewsBudget = 128 << 10

type pendingGate struct {
	GateID   string      `json:"gate_id"`
	Kind     engine.Kind `json:"kind"`
	StepName string      `json:"step_name"`
	Preview  jsonx.Raw   `json:"preview,omitzero"`
	Choices  []string    `json:"choices"`
	run.Inputs
	OpenedAt           stamp.Time        `json:"opened_at"`
	Owner              string            `json:"owner,omitzero"`
	Message            string            `json:"resolved_message,omitzero"`
	ResolutionMessages map[string]string `json:"resolution_messages,omitempty"`
	ExpiresAt          stamp.Time        `json:"expires_at,omitzero"`
	OnExpiry           string            `json:"on_expiry,omitzero"`
	DefaultChoice      string            `json:"default_choice,omitzero"`
	ReminderSeconds    int               `json:"reminder_seconds,omitzero"`
	ReminderMax        int               `json:"reminder_max,omitzero"`
	ConsoleURL         string            `json:"console_url,omitzero"`
}

func (out *stateOut) addQuestion(r *run.Run, now stamp.Time) {
	first := r.OpenQuestion()
	if first == nil {
		return
	}
	out.PendingGate = pending(r, first, true)
	room := previewsBudget
	for _, q := range r.State.Open {
		terms := q.Terms(r.Def)
		size := r.SubjectSize(q) + q.Message.Len() + len(terms.Form.Raw())
		fits := size <= room
		if out.PendingGates = append(out.PendingGates, pending(r, q, fits)); fits {
			room -= size
		}
		if q.ExpiresAt != 0 && q.ExpiresAt <= now {
			out.RunHealth = append(out.RunHealth, finding{
				Kind: "gate_expired_awaiting_drive", Reason: "The gate is past its timeout.", Step: q.Step, Since: q.ExpiresAt,
				Evidence: &overdue{q.ID, q.ExpiresAt, int64(now - q.ExpiresAt), cmp.Or(terms.OnExpiry, "finding_only")},
			})
		}
	}
}

func pending(r *run.Run, q *engine.Question, whole bool) *pendingGate {
	terms := q.Terms(r.Def)
	g := &pendingGate{GateID: q.ID, Kind: q.Kind, StepName: q.Step, Choices: terms.Choices, OpenedAt: q.OpenedAt, ExpiresAt: q.ExpiresAt}
	if !whole {
		return g
	}
	g.Preview, g.Inputs, g.Message, g.ConsoleURL = r.Subject(q), r.Inputs(q), r.Text(q.Message), r.QuestionURL(q)
	g.Owner, g.ResolutionMessages, g.OnExpiry, g.DefaultChoice = terms.Owner, terms.ResolutionMessages, terms.OnExpiry, terms.DefaultChoice
	if terms.ReminderSeconds > 0 {
		g.ReminderSeconds, g.ReminderMax = terms.ReminderSeconds, terms.ReminderMax
	}
	return g
}
