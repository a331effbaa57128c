package copilot

import (
	"cmp"
	"context"
	"fmt"

	"github.com/stepwell/stepwell/internal/connect/model"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	maxMessages     = 200
	maxMessageRunes = 16_000
	messagePage     = 20

	// The index partitions. A creator's own is allConversations, "#" and the token's id.
	allConversations = "copilot"
	dueConversations = "copilot-due"
)

// The statuses of a conversation, an exchange and an action.
const (
	idle     = "idle"
	pending  = "pending"
	archived = "archived"
	answered = "answered"
	proposed = "proposed"
	executed = "executed"
	failed   = "failed"
)

// Conversation is what callers see of one.
type Conversation struct {
	ID           string     `json:"id"`
	Title        string     `json:"title"`
	Status       string     `json:"status" enum:"idle,pending,archived"`
	MessageCount int        `json:"messageCount"`
	CreatedBy    string     `json:"createdBy"`
	CreatedAt    stamp.Time `json:"createdAt"`
	UpdatedAt    stamp.Time `json:"updatedAt"`
}

type record struct {
	Conversation
	// Creator is a token's id, as names can be shared.
	Creator string `json:"creator"`
	// Owed is set while the status is pending.
	Owed *debt `json:"owed,omitzero"`
}

// debt is the answer that the last message is owed.
type debt struct {
	// Attempts counts the workers that have claimed it. The latest holds it until DueAt.
	Attempts int        `json:"attempts,omitzero"`
	DueAt    stamp.Time `json:"dueAt"`
	BaseURL  string     `json:"baseUrl,omitzero"`
	Asker    ops.Caller `json:"asker"`
}

var conversations = store.Collection[record]{
	Name: "conversations", Spread: true,
	ID: func(r *record) string { return r.ID },
	Indexes: func(r *record) store.IndexKeys {
		latest := r.UpdatedAt.String() + r.ID
		keys := store.IndexKeys{{PK: allConversations, SK: latest}, {PK: allConversations + "#" + r.Creator, SK: latest}}
		if r.Owed != nil {
			keys[3] = store.Key{PK: dueConversations, SK: r.Owed.DueAt.String() + r.ID}
		}
		return keys
	},
}

// Message is one turn of a conversation. It never changes.
type Message struct {
	Seq     int        `json:"seq"`
	Role    model.Role `json:"role"`
	Content string     `json:"content"`
	Context jsonx.Raw  `json:"context,omitzero"`
	// Failed marks an assistant's message that only says why there is no answer.
	Failed    bool       `json:"failed,omitzero"`
	ActionIDs []string   `json:"actionIds,omitzero"`
	CreatedAt stamp.Time `json:"createdAt"`
}

func messageID(seq int) string { return fmt.Sprintf("%04d", seq) }

func messagesOf(conversationID string) store.Collection[Message] {
	return store.Collection[Message]{Name: "messages#" + conversationID, ID: func(m *Message) string { return messageID(m.Seq) }}
}

// add stages the next message. The caller stages r.
func (r *record) add(call *ops.Call, m *Message) {
	r.MessageCount++
	m.Seq, m.CreatedAt, r.UpdatedAt = r.MessageCount, call.Now, call.Now
	messagesOf(r.ID).Create(call.Tx, m)
}

func newRecord(call *ops.Call) *record {
	return &record{Creator: call.Caller.ID, Conversation: Conversation{
		ID: ops.NewID("conv"), Status: idle, CreatedBy: call.Caller.Name, CreatedAt: call.Now, UpdatedAt: call.Now,
	}}
}

// visibleTo keeps a conversation from other tokens, since it holds what its creator's scopes could see.
func (r *record) visibleTo(caller ops.Caller) bool {
	return r != nil && (r.Creator == caller.ID || caller.Has(ops.Admin))
}

func open(ctx context.Context, call *ops.Call, id string) (*record, error) {
	r, err := conversations.Get(ctx, call.Tx, id)
	if err == nil && !r.visibleTo(call.Caller) {
		return nil, fault.NotFound("You have no conversation %.60q. Call list_copilot_conversations.", id)
	}
	return r, err
}

type conversationIn struct {
	ConversationID string `json:"conversationId" required:"true" alias:"id"`
}

type conversationOut struct {
	Conversation Conversation `json:"conversation"`
}

type createIn struct {
	Title string `json:"title" max:"200" doc:"The start of the first message by default"`
}

func (s *Service) create(ctx context.Context, call *ops.Call, in *createIn) (*conversationOut, error) {
	r := newRecord(call)
	r.Title = in.Title
	conversations.Create(call.Tx, r)
	return &conversationOut{r.Conversation}, nil
}

func archive(ctx context.Context, call *ops.Call, in *conversationIn) (*conversationOut, error) {
	r, err := open(ctx, call, in.ConversationID)
	if err != nil {
		return nil, err
	}
	if r.Status == pending {
		r.add(call, &Message{Role: model.Assistant, Failed: true, Content: "The conversation was archived before the answer came."})
	}
	if r.Status != archived {
		r.Status, r.Owed, r.UpdatedAt = archived, nil, call.Now
		conversations.Put(call.Tx, r)
	}
	call.Target = r.ID
	return &conversationOut{r.Conversation}, nil
}

type listIn struct {
	ops.Paging
	IncludeArchived bool `json:"includeArchived"`
}

type listOut struct {
	Conversations []Conversation `json:"conversations"`
	ops.Paged
}

func list(ctx context.Context, call *ops.Call, in *listIn) (*listOut, error) {
	q := store.Query{Index: store.Index2, PK: allConversations + "#" + call.Caller.ID, Descending: true, Limit: 50}
	if call.Caller.Has(ops.Admin) {
		q.Index, q.PK = store.Index1, allConversations
	}
	found, paged, err := ops.List(ctx, call, conversations, q, in.Paging, func(r *record) bool { return in.IncludeArchived || r.Status != archived })
	out := &listOut{Paged: paged}
	for _, r := range found {
		out.Conversations = append(out.Conversations, r.Conversation)
	}
	return out, err
}

type getIn struct {
	conversationIn
	ops.Paging
}

type getOut struct {
	Conversation Conversation `json:"conversation"`
	Messages     []*Message   `json:"messages"`
	// Actions are those of this page's messages.
	Actions []*Action `json:"actions"`
	ops.Paged
}

func get(ctx context.Context, call *ops.Call, in *getIn) (*getOut, error) {
	r, err := open(ctx, call, in.ConversationID)
	if err != nil {
		return nil, err
	}
	out := &getOut{Conversation: r.Conversation}
	page := ops.Paging{Limit: min(cmp.Or(in.Limit, messagePage), messagePage), Cursor: in.Cursor}
	if out.Messages, out.Paged, err = ops.List(ctx, call, messagesOf(r.ID), store.Query{Descending: true}, page, nil); err != nil {
		return nil, err
	}
	var ids []string
	for _, m := range out.Messages {
		ids = append(ids, m.ActionIDs...)
	}
	out.Actions, err = actions.GetMany(ctx, call.Tx, ids)
	return out, err
}
