package copilot

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/connect/model"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/ops"
)

const (
	maxRounds        = 6
	maxReads         = 4
	maxResultBytes   = 12 << 10
	maxActions       = 5
	maxArgumentBytes = 16 << 10
	maxLabelRunes    = 200
	maxErrorRunes    = 500
)

// Turn is one reply of the model, as JSON. A turn with Read gets the results and
// is asked again; one without is the answer. So a test scripts a modeltest.Server with:
//
//	{"read":[{"operation":"list_runs","arguments":{"status":"failed"}}]}
//	{"reply":"One run failed.","actions":[{"label":"Run it again","operation":"rerun_workflow_run","arguments":{"runId":"…"}}]}
//
// The model is sent {"results":[{"operation":…,"result":…}]} after a read, and
// {"problem":"…"} after a turn that cannot be used.
type Turn struct {
	Read    []Use  `json:"read,omitzero"`
	Reply   string `json:"reply,omitzero"`
	Actions []Use  `json:"actions,omitzero"`
}

// Use is an operation with its arguments. Only an action has a Label.
type Use struct {
	Label     string    `json:"label,omitzero"`
	Operation string    `json:"operation"`
	Arguments jsonx.Raw `json:"arguments,omitzero"`
}

// feedback is the hub's side of a round.
type feedback struct {
	Results []result `json:"results,omitzero"`
	Problem string   `json:"problem,omitzero"`
	Note    string   `json:"note,omitzero"`
}

type result struct {
	Operation string    `json:"operation"`
	Result    jsonx.Raw `json:"result"`
}

// dialogue is the rounds between the hub and the model that lead to one answer.
type dialogue struct {
	Answerer
	record   *record
	redactor *secrets.Redactor
	caller   ops.Caller
	used     engine.Usage
	actions  []*Action
}

// conduct returns the answer. A fault says why there is none; any other error is worth another attempt.
func (d *dialogue) conduct(ctx context.Context) (reply *Message, err error) {
	if d.record.Owed.Attempts > maxAttempts {
		return nil, fault.Unavailable("Workers failed on this question %d times. Ask the operator to read the server's log.", maxAttempts)
	}
	tx := d.DB.Begin()
	if d.redactor, err = d.Answers.Secrets.Redactor(ctx, tx); err != nil {
		return nil, err
	}
	key, err := d.Answers.Key(ctx, tx)
	if err != nil {
		return nil, err
	}
	if err := d.authorize(ctx); err != nil {
		return nil, err
	}
	req, err := d.request(ctx, tx)
	if err != nil {
		return nil, err
	}
	client := d.Connect(key)
	for round := 1; round <= maxRounds; round++ {
		said, err := client.Complete(ctx, req)
		if err != nil {
			return nil, fault.Unavailable("Model %s gave no answer (%s). Send the message again later.",
				d.Answers.Model, shorten.To(d.redactor.Text(err.Error()), maxErrorRunes))
		}
		d.count(said.Usage)
		if said.Declined {
			return nil, fault.Invalid("Model %s declined to answer, or was filtered. %s", d.Answers.Model, shorten.To(d.redactor.Text(said.Text), maxErrorRunes))
		}
		// The token may have been revoked while the model thought.
		if err := d.authorize(ctx); err != nil {
			return nil, err
		}
		reply, next := d.take(ctx, said)
		if reply != nil {
			return reply, nil
		}
		if round == maxRounds-1 {
			next.Note = "The next turn is your last. Reply with what you know."
		}
		req.Messages = append(req.Messages,
			model.Message{Role: model.Assistant, Text: cmp.Or(strings.TrimSpace(said.Text), "{}")},
			model.Message{Role: model.User, Text: string(jsonx.Must(next))})
	}
	return nil, fault.Unavailable("The model reached no answer in %d rounds. Ask a narrower question.", maxRounds)
}

func (d *dialogue) authorize(ctx context.Context) error {
	caller, active, err := d.Tokens.Caller(ctx, d.record.Owed.Asker)
	if err == nil && !active {
		return fault.Forbidden("The token that asked is revoked or has expired.")
	}
	d.caller = caller
	return err
}

func (d *dialogue) count(tokens model.Usage) {
	sum := d.Answers.Used(tokens)
	sum.Add(d.used)
	d.used = sum
}

// take acts on one turn. It returns the answer, or else what to tell the model.
func (d *dialogue) take(ctx context.Context, said model.Reply) (*Message, feedback) {
	var turn Turn
	value, err := said.JSON()
	if err == nil {
		err = jsonx.Unmarshal(value, &turn)
	}
	switch {
	case err != nil && said.CutOff:
		return nil, feedback{Problem: "Your turn was cut off. Make it shorter."}
	case err != nil:
		return nil, feedback{Problem: fmt.Sprintf("Your turn must be one JSON object in the given format (%v).", err)}
	case len(turn.Read) > maxReads || len(turn.Actions) > maxActions:
		return nil, feedback{Problem: fmt.Sprintf("A turn has at most %d reads or %d actions.", maxReads, maxActions)}
	case len(turn.Read) > 0:
		return nil, d.read(ctx, turn.Read)
	case strings.TrimSpace(turn.Reply) == "":
		return nil, feedback{Problem: `Your turn needs "read" or "reply".`}
	}
	reply := &Message{Content: turn.Reply}
	var proposals []*Action
	for _, use := range turn.Actions {
		a, err := d.propose(use)
		if err != nil {
			return nil, feedback{Problem: fault.As(err).Message + " Nothing was shown to the user. Give the whole turn again."}
		}
		proposals, reply.ActionIDs = append(proposals, a), append(reply.ActionIDs, a.ID)
	}
	d.actions = proposals
	return reply, feedback{}
}

func (d *dialogue) read(ctx context.Context, uses []Use) (next feedback) {
	origin := ops.Origin{Caller: d.caller, Channel: toolset, BaseURL: d.record.Owed.BaseURL, NoWait: true}
	for _, use := range uses {
		var reply jsonx.Raw
		_, err := d.offered(d.caller, use.Operation, false)
		if err == nil {
			reply, err = d.registry.Invoke(ctx, origin, use.Operation, use.Arguments)
		}
		if err != nil {
			reply = ops.ErrorBody(fault.As(err))
		}
		next.Results = append(next.Results, result{use.Operation, within(d.redactor.JSON(reply), maxResultBytes)})
	}
	return next
}

// propose makes an action of a use. Its error is a fault.
func (d *dialogue) propose(use Use) (*Action, error) {
	op, err := d.offered(d.caller, use.Operation, true)
	switch {
	case err != nil:
		return nil, err
	case use.Arguments != nil && use.Arguments.Kind() != '{':
		return nil, fault.Invalid("The arguments of %s must be an object.", op.Name)
	case len(use.Arguments) > maxArgumentBytes:
		return nil, fault.Invalid("The arguments of %s are over %d bytes.", op.Name, maxArgumentBytes)
	case !bytes.Equal(d.redactor.JSON(use.Arguments), use.Arguments):
		return nil, fault.Invalid("The arguments of %s hold a secret.", op.Name)
	}
	a := &Action{
		ID: ops.NewID("act"), ConversationID: d.record.ID, Label: shorten.To(d.redactor.Text(cmp.Or(use.Label, op.Name)), maxLabelRunes),
		Operation: op.Name, Arguments: jsonx.Set(use.Arguments, ops.KeyArgument, nil), Destructive: op.Destructive,
		Status: proposed, ExpiresAt: d.Clock().Add(actionLifetime),
	}
	return a, check(op, a)
}
