// Package items keeps factory items: pieces of work that runs are linked to.
//
// Every change of an item, a caller's or a run's, rewrites its one record on
// condition that it is as it was read. That orders its events, keeps its count
// of runs exact, and makes the loser of a race apply its fields afresh.
package items

import (
	"context"
	"fmt"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/artifacts"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Service keeps items. Its fields are set once, while wiring.
type Service struct {
	Runs      *run.Service
	Artifacts *artifacts.Service
	// Permit returns a fault for a move that a board forbids.
	Permit func(ctx context.Context, call *ops.Call, m Move) error
}

// Status is where an item stands.
type Status string

// An item usually takes the statuses in this order.
const (
	Intake   Status = "intake"
	Triaged  Status = "triaged"
	Ready    Status = "ready"
	Running  Status = "running"
	Waiting  Status = "waiting"
	Blocked  Status = "blocked"
	Review   Status = "review"
	Shipped  Status = "shipped"
	Accepted Status = "accepted"
	Archived Status = "archived"
)

// Statuses is every Status.
var Statuses = []Status{Intake, Triaged, Ready, Running, Waiting, Blocked, Review, Shipped, Accepted, Archived}

// Item is a piece of work.
type Item struct {
	ID                 string     `json:"id"`
	Title              string     `json:"title"`
	Description        string     `json:"description"`
	Project            string     `json:"project"`
	Type               string     `json:"type"`
	Status             Status     `json:"status"`
	Priority           string     `json:"priority"`
	Owner              string     `json:"owner"`
	Requester          string     `json:"requester"`
	AcceptanceCriteria string     `json:"acceptanceCriteria"`
	NextAction         string     `json:"nextAction"`
	BlockedReason      string     `json:"blockedReason"`
	DueAt              stamp.Time `json:"dueAt,omitzero"`
	Runs               Tally      `json:"runs"`
	EventCount         int        `json:"eventCount"`
	CreatedBy          string     `json:"createdBy"`
	CreatedAt          stamp.Time `json:"createdAt"`
	UpdatedAt          stamp.Time `json:"updatedAt"`
	// Clipped says that a list cut the long texts short.
	Clipped bool `json:"clipped,omitzero"`
}

// Event is one fact in an item's history. It names the fields that changed, and holds none of their text.
type Event struct {
	Seq       int        `json:"seq"`
	Type      string     `json:"type"`
	Message   string     `json:"message"`
	Data      EventData  `json:"data"`
	By        string     `json:"by,omitzero"`
	CreatedAt stamp.Time `json:"createdAt"`
}

// EventData is what an Event's message says, for programs.
type EventData struct {
	From   Status   `json:"from,omitzero"`
	To     Status   `json:"to,omitzero"`
	RunID  string   `json:"runId,omitzero"`
	Fields []string `json:"fields,omitempty"`
}

var records = store.Collection[Item]{
	Name: "item", Spread: true, ID: func(it *Item) string { return it.ID },
	Indexes: func(it *Item) (keys store.IndexKeys) {
		updated := it.UpdatedAt.String() + it.ID
		keys[0] = store.Key{PK: everyItem().PK, SK: updated}
		if it.Status != Archived {
			keys[1] = store.Key{PK: unarchived("").PK, SK: updated}
			if it.Project != "" {
				keys[2] = store.Key{PK: unarchived(it.Project).PK, SK: updated}
			}
		}
		return keys
	},
}

func everyItem() store.Query { return store.Query{Index: store.Index1, PK: "items", Descending: true} }

// unarchived has indexes of its own, so that an archive never crowds live work out of a window.
func unarchived(project string) store.Query {
	if project == "" {
		return store.Query{Index: store.Index2, PK: "items", Descending: true}
	}
	return store.Query{Index: store.Index3, PK: "items#" + project, Descending: true}
}

func eventsOf(id string) store.Collection[Event] {
	return store.Collection[Event]{Name: "item-events#" + id, ID: func(e *Event) string { return fmt.Sprintf("%010d", e.Seq) }}
}

// Ref names an item.
type Ref struct {
	ID string `json:"workItemId" required:"true" min:"1" max:"80" alias:"factoryItemId,itemId,id"`
}

// Find returns the item, or refuses an unknown one.
func (r Ref) Find(ctx context.Context, call *ops.Call) (*Item, error) {
	call.Target = r.ID
	return ops.Find(ctx, call.Tx, records, noun, r.ID)
}

var noun = ops.Noun{Name: "work item", Lister: "list_factory_items", Toolset: "items", Path: "/work-items"}

// record stages an event, and the item as it now is.
func (it *Item) record(call *ops.Call, kind, message string, data EventData) {
	it.EventCount++
	eventsOf(it.ID).Create(call.Tx, &Event{it.EventCount, "work_item." + kind, message, data, call.Caller.Name, call.Now})
	it.save(call)
}

func (it *Item) save(call *ops.Call) {
	it.UpdatedAt = max(it.UpdatedAt, call.Now)
	records.Put(call.Tx, it)
}

// Brief is an item as its runs show it.
type Brief struct {
	ID     string `json:"id"`
	Title  string `json:"title"`
	Status Status `json:"status"`
}

// OfRun returns the run's item, or nil if it has none or that was deleted.
func OfRun(ctx context.Context, call *ops.Call, r *run.Run) (*Brief, error) {
	if r.State.Item == "" {
		return nil, nil
	}
	it, err := records.Get(ctx, call.Tx, r.State.Item)
	if it == nil {
		return nil, err
	}
	return &Brief{it.ID, it.Title, it.Status}, nil
}
