package copilot

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	actionLifetime  = 7 * 24 * time.Hour
	maxOutcomeBytes = 16 << 10
)

// Action is a write that the model proposed.
type Action struct {
	ID             string `json:"id"`
	ConversationID string `json:"conversationId"`
	// Label is the model's word; Operation and Arguments are what runs.
	Label       string     `json:"label"`
	Operation   string     `json:"operation"`
	Arguments   jsonx.Raw  `json:"arguments"`
	Destructive bool       `json:"destructive,omitzero"`
	Status      string     `json:"status" enum:"proposed,executed,failed"`
	ExpiresAt   stamp.Time `json:"expiresAt"`
	ConfirmedBy string     `json:"confirmedBy,omitzero"`
	ConfirmedAt stamp.Time `json:"confirmedAt,omitzero"`
	// Outcome is the operation's reply, or its refusal.
	Outcome jsonx.Raw `json:"outcome,omitzero"`
}

var actions = store.Collection[Action]{Name: "actions", Spread: true, ID: func(a *Action) string { return a.ID }}

// keyed returns the arguments with the action's own idempotency key.
func (a *Action) keyed() jsonx.Raw { return jsonx.Set(a.Arguments, ops.KeyArgument, jsonx.Must(a.ID)) }

type confirmIn struct {
	ActionID string `json:"actionId" required:"true" alias:"id"`
}

type confirmOut struct {
	Action *Action `json:"action"`
}

// admit returns the action if the caller may run it now, or see how it ended.
func (s *Service) admit(ctx context.Context, call *ops.Call, in *confirmIn) (*confirmOut, error) {
	a, err := actions.Get(ctx, call.Tx, in.ActionID)
	var r *record
	if a != nil {
		r, err = conversations.Get(ctx, call.Tx, a.ConversationID)
	}
	switch {
	case err != nil:
		return nil, err
	case !r.visibleTo(call.Caller):
		return nil, fault.NotFound("You have no action %.60q. Call get_copilot_conversation.", in.ActionID)
	case a.Status != proposed:
		return &confirmOut{a}, nil
	case r.Status == archived:
		return nil, fault.Conflict("The action's conversation is archived. Ask again in a new one.").Coded("conversation_archived")
	case a.ExpiresAt <= call.Now:
		return nil, fault.Conflict("The action expired at %s. Ask the copilot again.", a.ExpiresAt).Coded("action_expired")
	}
	conversations.Guard(call.Tx, r.ID)
	_, err = s.offered(call.Caller, a.Operation, true)
	return &confirmOut{a}, err
}

var errSettled = errors.New("the action has its outcome")

// confirm runs the action. Its outcome commits together with the operation's own
// writes, on condition that it has none yet, so no race or fault can run it twice.
func (s *Service) confirm(ctx context.Context, call *ops.Call, in *confirmIn, _ *confirmOut) (*confirmOut, error) {
	// After a replay the stored reply may be out of date.
	read := func() (*confirmOut, error) {
		return s.admit(ctx, &ops.Call{Origin: call.Origin, Now: call.Now, Tx: s.DB.Begin()}, in)
	}
	out, err := read()
	if err != nil || out.Action.Status != proposed {
		return out, err
	}
	origin := call.Origin
	origin.NoWait = true
	_, failure := s.registry.InvokeWith(ctx, origin, out.Action.Operation, out.Action.keyed(),
		func(inner *ops.Call, reply jsonx.Raw, status int) error {
			err := s.settle(ctx, inner, in, reply, inner.Refused || status >= http.StatusBadRequest)
			if errors.Is(err, errSettled) {
				return fault.Conflict("%s", err)
			}
			return err
		})
	if refusal := fault.As(failure); refusal != nil && final(refusal) {
		err := s.DB.Update(ctx, func(tx *store.Tx) error {
			return s.settle(ctx, &ops.Call{Origin: origin, Now: call.Now, Tx: tx}, in, ops.ErrorBody(refusal), true)
		})
		if err != nil && !errors.Is(err, errSettled) {
			return nil, err
		}
	}
	if out, err = read(); err == nil && out.Action.Status == proposed {
		return nil, failure
	}
	return out, err
}

// final reports whether a refusal ends the action. One that another try or another token may get past does not.
func final(refusal *fault.Error) bool {
	return !refusal.Retryable && refusal.Status < http.StatusInternalServerError && refusal.Status != http.StatusForbidden
}

// settle stages the outcome in call.Tx, unless there is one.
func (s *Service) settle(ctx context.Context, call *ops.Call, in *confirmIn, outcome jsonx.Raw, refused bool) error {
	out, err := s.admit(ctx, call, in)
	if err != nil {
		return err
	}
	a := out.Action
	if a.Status != proposed {
		return errSettled
	}
	redactor, err := s.Answers.Secrets.Redactor(ctx, call.Tx)
	if err != nil {
		return err
	}
	a.Status, a.ConfirmedBy, a.ConfirmedAt, a.Outcome = executed, call.Caller.Name, call.Now, within(redactor.JSON(outcome), maxOutcomeBytes)
	if refused {
		a.Status = failed
	}
	actions.Put(call.Tx, a)
	ops.Audit(call.Tx, call, "copilot.confirmed", a.ID, a.Operation+": "+a.Status)
	return nil
}
