package copilot

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/connect/model"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/queue"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	maxContextBytes = 8 << 10
	titleRunes      = 80
	// keptMessages is how many of a caller's own earlier messages ask_assistant takes.
	keptMessages = 24

	sendTimeout = 3 * time.Second
)

// asking holds the arguments that both ways to ask share.
type asking struct {
	Context     jsonx.Raw `json:"context" doc:"What you are looking at, such as a runId; at most 8 KB"`
	WaitSeconds *int      `json:"waitSeconds" min:"0" max:"20" doc:"20 by default"`
}

func (a asking) patience() time.Duration {
	if a.WaitSeconds == nil {
		return run.MaxWait
	}
	return time.Duration(*a.WaitSeconds) * time.Second
}

type sendIn struct {
	conversationIn
	Message string `json:"message" required:"true" max:"16000" alias:"content,text"`
	asking
}

type askIn struct {
	Messages []struct {
		Role    string `json:"role" required:"true" enum:"user,assistant,system"`
		Content string `json:"content" required:"true" max:"16000"`
	} `json:"messages" required:"true" min:"1" doc:"The last is the question. A new conversation starts with the last 24"`
	ConversationID string `json:"conversationId"`
	asking
}

// exchange is a question and, once there is one, its answer.
type exchange struct {
	ConversationID string `json:"conversationId"`
	// Seq is the question's. The answer has the next.
	Seq      int       `json:"seq"`
	Status   string    `json:"status" enum:"pending,answered,failed"`
	Reply    string    `json:"reply,omitzero"`
	Actions  []*Action `json:"actions"`
	Provider string    `json:"provider"`
	Model    string    `json:"model"`
	Note     string    `json:"note,omitzero"`
}

// RESTStatus is 202 while the answer is owed.
func (e *exchange) RESTStatus() int {
	if e.Status == pending {
		return http.StatusAccepted
	}
	return http.StatusOK
}

func (s *Service) send(ctx context.Context, call *ops.Call, in *sendIn) (*exchange, error) {
	r, err := open(ctx, call, in.ConversationID)
	if err != nil {
		return nil, err
	}
	return s.pose(ctx, call, r, nil, &Message{Role: model.User, Content: in.Message, Context: in.Context})
}

func (s *Service) ask(ctx context.Context, call *ops.Call, in *askIn) (*exchange, error) {
	last := len(in.Messages) - 1
	question := in.Messages[last]
	if question.Role != string(model.User) {
		return nil, fault.Invalid("The last of the messages is the question, so its role must be user.")
	}
	if in.ConversationID != "" {
		return s.send(ctx, call, &sendIn{conversationIn{in.ConversationID}, question.Content, in.asking})
	}
	var earlier []*Message
	for _, m := range in.Messages[max(0, last+1-keptMessages):last] {
		if strings.TrimSpace(m.Content) == "" {
			continue
		}
		// A caller's system message has no more weight than its other words.
		role := model.User
		if m.Role == string(model.Assistant) {
			role = model.Assistant
		}
		earlier = append(earlier, &Message{Role: role, Content: m.Content})
	}
	return s.pose(ctx, call, newRecord(call), earlier, &Message{Role: model.User, Content: question.Content, Context: in.Context})
}

func (r *record) refuses(caller ops.Caller, question *Message) error {
	switch {
	case strings.TrimSpace(question.Content) == "":
		return fault.Invalid("The message is blank. Write a question.")
	case len(question.Context) > maxContextBytes:
		return fault.TooLarge("context is over %d bytes. Give ids, and let the copilot read the rest.", maxContextBytes)
	case r.Creator != caller.ID:
		// The answer would show its creator what only an admin may see.
		return fault.Conflict("Only %s can write in this conversation. Call create_copilot_conversation.", r.CreatedBy).Coded("not_your_conversation")
	case r.Status == archived:
		return fault.Conflict("The conversation is archived. Call create_copilot_conversation.").Coded("conversation_archived")
	case r.Status == pending:
		return fault.Conflict("The last message has no answer yet. Wait for it with get_copilot_conversation.").Coded("conversation_busy").Retry(0)
	case r.MessageCount+2 > maxMessages:
		return fault.Conflict("A conversation holds %d messages. Call create_copilot_conversation.", maxMessages).Coded("conversation_full")
	}
	return nil
}

// pose stages the messages, and the debt of an answer to the last.
func (s *Service) pose(ctx context.Context, call *ops.Call, r *record, earlier []*Message, question *Message) (*exchange, error) {
	if err := r.refuses(call.Caller, question); err != nil {
		return nil, err
	}
	if advice, err := s.Answers.Lacks(ctx, call.Tx); err != nil || advice != "" {
		return nil, cmp.Or[error](err, fault.Unavailable("%s", advice).Coded("missing_secret"))
	}
	for _, m := range append(earlier, question) {
		r.add(call, m)
	}
	r.Title = cmp.Or(r.Title, shorten.To(question.Content, titleRunes))
	r.Status, r.Owed = pending, &debt{Asker: call.Caller, DueAt: call.Now, BaseURL: call.BaseURL}
	conversations.Put(call.Tx, r)
	call.Tx.After(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, sendTimeout)
		defer cancel()
		if err := s.wake(ctx, r.ID); err != nil {
			ops.Logger(ctx).WarnContext(ctx, "a wake-up was left to the sweep", "conversation_id", r.ID, "error", err)
		}
	})
	return &exchange{
		ConversationID: r.ID, Seq: question.Seq, Status: pending, Provider: s.Answers.Model.Provider, Model: s.Answers.Model.ID,
		Note: "The answer is on its way. Read it with get_copilot_conversation.",
	}, nil
}

func (s *Service) wake(ctx context.Context, id string) error {
	return s.Queue.Send(ctx, queue.Message{ConversationID: id}, 0)
}

// Sweep wakes every conversation that is owed an answer and that no worker holds.
func (s *Service) Sweep(ctx context.Context) error {
	if s.Answers.Model == nil {
		return nil
	}
	due := conversations.All(ctx, s.DB.Begin(), store.Due(store.Index4, dueConversations, s.Clock()))
	return store.Sweep(ctx, due, 1, func(r *record) error { return s.wake(ctx, r.ID) })
}

// awaitReply fills in the answer, if it comes in time.
func awaitReply[In interface{ patience() time.Duration }](s *Service) func(context.Context, *ops.Call, *In, *exchange) (*exchange, error) {
	return func(ctx context.Context, call *ops.Call, in *In, out *exchange) (*exchange, error) {
		return out, call.Poll(ctx, (*in).patience(), nil, func() (bool, error) {
			tx := s.DB.Begin()
			m, err := messagesOf(out.ConversationID).Get(ctx, tx, messageID(out.Seq+1))
			if m != nil {
				out.Status, out.Reply, out.Note = answered, m.Content, ""
				if m.Failed {
					out.Status = failed
				}
				out.Actions, err = actions.GetMany(ctx, tx, m.ActionIDs)
			}
			return m != nil, err
		})
	}
}
