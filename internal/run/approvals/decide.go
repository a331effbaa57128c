package approvals

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// Answer is what every deciding tool takes.
type Answer struct {
	ApprovalID string `json:"approvalId" required:"true"`
	Comment    string `json:"comment" max:"2000"`
}

type approveIn struct {
	Answer
	Choice string    `json:"choice" doc:"Only if several choices could mean yes"`
	Values jsonx.Raw `json:"values" doc:"For its form"`
	Output jsonx.Raw `json:"output" doc:"A correction"`
}

type decideOut struct {
	Approval Approval `json:"approval"`
	// Reply is set for a run's own question.
	*run.Reply
}

func (s *Service) approve(ctx context.Context, call *ops.Call, in *approveIn) (*decideOut, error) {
	c, err := s.open(ctx, call, in.ApprovalID)
	if err != nil {
		return nil, err
	}
	yes, _ := c.yes()
	choice, choices := cmp.Or(in.Choice, yes), c.terms().Choices
	switch {
	case (choice == engine.ChoiceReject || choice == engine.ChoiceChanges) && !c.terms().Proceeds(choice):
		return nil, fault.Invalid("%q is no approval. Call reject_run or request_changes_run.", choice)
	case c.Decision == nil && !slices.Contains(choices, choice):
		return nil, fault.Invalid("Ask the person which they mean, and pass it as choice: %s.", strings.Join(choices, ", ")).
			Coded("choice_required").With(getOut{c.summary(call)})
	}
	return s.decide(ctx, call, c, engine.Ballot{Choice: choice, Comment: in.Comment, Values: engine.Value{JSON: in.Values}, Output: engine.Value{JSON: in.Output}})
}

// decide casts the caller's vote. Casting it again changes nothing.
func (s *Service) decide(ctx context.Context, call *ops.Call, c *card, ballot engine.Ballot) (*decideOut, error) {
	call.Target = c.ID
	if err := engine.MayDecide(c.terms(), call.Caller.Name); err != nil {
		return nil, err
	}
	c.tick(call.Now)
	ballot.Question, ballot.By, ballot.Relayed = c.ID, call.Caller.Name, call.Caller.Relays
	var err error
	switch {
	case c.Counts(c.tidy(ballot)):
	case c.Decision != nil:
		a := c.whole(call)
		refusal := fault.Conflict("The approval is already resolved as %s by %s. Nothing was changed.", a.Resolution, cmp.Or(a.ResolvedBy, "the server"))
		if a.ReplacedBy != "" {
			refusal.Message += " They corrected it; the question is now approval " + a.ReplacedBy + "."
		}
		return nil, cmp.Or[error](c.err(), refusal.With(getOut{a}))
	case c.request != nil:
		err = s.voteOnRequest(ctx, call, c, c.tidy(ballot))
	default:
		err = c.voteOnQuestion(ctx, ballot)
	}
	if err != nil {
		return nil, err
	}
	out := &decideOut{Approval: c.whole(call)}
	if c.request == nil {
		reply, err := c.run.Reply()
		out.Reply = &reply
		return out, err
	}
	return out, c.err()
}

func (c *card) tidy(b engine.Ballot) engine.Ballot {
	if c.request != nil {
		return engine.Tidy(c.Own, b, nil)
	}
	return engine.Tidy(c.terms(), b, c.run.Editable(c.Question))
}

func (c *card) voteOnQuestion(ctx context.Context, b engine.Ballot) error {
	vote := c.run.Vote
	if c.terms().Objects(b.Choice) {
		vote = c.run.Decline
	}
	if err := vote(b); err != nil {
		return err
	}
	c.Question = c.run.State.Question(c.ID)
	return c.run.Save(ctx)
}

// redirect adds, to the usual error of a caller that may not decide, where a person can.
func redirect(call *ops.Call, in *Answer, err *fault.Error) any {
	if err.Status != http.StatusForbidden {
		return nil
	}
	err.Message = "This token may not decide the approval. Show the person its question (get_approval), and wait for their decision. " + err.Message
	if link := run.ConsoleURL(call, "approvals", shorten.To(in.ApprovalID, 64)); link != "" {
		err.Message += " A person can decide at " + link
		err.Details = jsonx.Set(err.Details, "deepLink", jsonx.Must(link))
	}
	return nil
}
