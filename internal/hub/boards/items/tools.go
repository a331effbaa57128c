package items

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// Spec describes an item tool. audit is the verb of one that writes.
func Spec(name, method, path, audit, description string) ops.Spec {
	spec := noun.Spec(name, method, path, description)
	spec.Aliases = []string{strings.Replace(name, "factory_item", "work_item", 1)}
	if spec.ReadOnly = audit == ""; spec.ReadOnly {
		return spec
	}
	return spec.Audited("work_item."+audit, ops.Writers)
}

// Declare adds the operations.
func (s *Service) Declare(reg *ops.Registry) {
	const one = "/{workItemId}"
	ops.Add(reg, ops.Op[listIn, listOut]{Spec: Spec("list_factory_items", http.MethodGet, "", "", "List items of work, last updated first."), Handle: list})
	ops.Add(reg, ops.Op[Ref, getOut]{
		Spec: Spec("get_factory_item", http.MethodGet, one, "", "Read an item with its runs, approvals, artifacts and history."), Handle: s.get,
	})
	create := Spec("create_factory_item", http.MethodPost, "", "created", "Record a piece of work. Give its id to run_workflow as workItemId, and it moves as its runs do.")
	create.Status = http.StatusCreated
	ops.Add(reg, ops.Op[createIn, itemOut]{Spec: create, Handle: s.create})
	update := Spec("update_factory_item", http.MethodPatch, one, "updated", "Change the fields that you give; an empty text clears one. A board may refuse a new status.")
	update.Idempotent = true
	ops.Add(reg, ops.Op[updateIn, itemOut]{Spec: update, Handle: s.update})
	remove := Spec("delete_factory_item", http.MethodDelete, one, "deleted", "Delete an item for good. Its runs go on.")
	remove.Scopes, remove.Destructive = ops.Admins, true
	ops.Add(reg, ops.Op[Ref, deleteOut]{Spec: remove, Handle: deleteItem})
	link := Spec("link_factory_item_run", http.MethodPost, one+"/link-run", "run_linked", "Link a run to an item, taking it from any other.")
	link.NeedsKey, link.Idempotent = true, true
	ops.Add(reg, ops.Op[linkIn, linkOut]{Spec: link, Handle: s.link})
	unlink := Spec("unlink_factory_item_run", http.MethodPost, one+"/unlink-run", "run_unlinked", "Take a run from its item, which keeps its status.")
	unlink.NeedsKey = true
	ops.Add(reg, ops.Op[linkIn, linkOut]{Spec: unlink, Handle: s.unlink})
}

// fields are what a caller may set. What is nil keeps its value.
type fields struct {
	Description        *string `json:"description" max:"4000"`
	Project            *string `json:"project" max:"120"`
	Type               *string `json:"type" enum:"feature,bug,research,release,maintenance,idea"`
	Status             Status  `json:"status" enum:"intake,triaged,ready,running,waiting,blocked,review,shipped,accepted,archived"`
	Priority           *string `json:"priority" enum:"urgent,high,normal,low"`
	Owner              *string `json:"owner" max:"120"`
	Requester          *string `json:"requester" max:"120"`
	AcceptanceCriteria *string `json:"acceptanceCriteria" max:"4000"`
	NextAction         *string `json:"nextAction" max:"500"`
	BlockedReason      *string `json:"blockedReason" max:"500"`
	DueAt              *string `json:"dueAt" max:"64" doc:"An RFC 3339 time"`
}

// apply sets all but the status, and names the fields that changed.
func (s *Service) apply(ctx context.Context, call *ops.Call, it *Item, title *string, f *fields) (changed []string, err error) {
	set := func(name string, field, given *string) {
		if given == nil {
			return
		}
		if text := strings.TrimSpace(*given); text != *field {
			*field, changed = text, append(changed, name)
		}
	}
	set("title", &it.Title, title)
	set("description", &it.Description, f.Description)
	set("project", &it.Project, f.Project)
	set("type", &it.Type, f.Type)
	set("priority", &it.Priority, f.Priority)
	set("owner", &it.Owner, f.Owner)
	set("requester", &it.Requester, f.Requester)
	set("acceptanceCriteria", &it.AcceptanceCriteria, f.AcceptanceCriteria)
	set("nextAction", &it.NextAction, f.NextAction)
	set("blockedReason", &it.BlockedReason, f.BlockedReason)
	if it.Title == "" {
		return nil, fault.Invalid("Give the item a title.")
	}
	if f.DueAt != nil {
		var due stamp.Time
		if *f.DueAt != "" && jsonx.Unmarshal(jsonx.Must(f.DueAt), &due) != nil {
			return nil, fault.Invalid("dueAt %q is not a time. Write it like 2030-01-31T17:00:00Z, or leave it empty for none.", *f.DueAt)
		}
		if due != it.DueAt {
			it.DueAt, changed = due, append(changed, "dueAt")
		}
	}
	return changed, nil
}

type createIn struct {
	Title string `json:"title" required:"true" max:"200"`
	fields
}

type itemOut struct {
	Item     *Item    `json:"workItem"`
	Warnings []string `json:"warnings,omitempty"`
}

func (s *Service) create(ctx context.Context, call *ops.Call, in *createIn) (*itemOut, error) {
	it := &Item{
		ID: ops.NewID("wi"), Type: "feature", Status: cmp.Or(in.Status, Intake), Priority: "normal",
		Requester: call.Caller.Name, CreatedBy: call.Caller.Name, CreatedAt: call.Now,
	}
	if _, err := s.apply(ctx, call, it, &in.Title, &in.fields); err != nil {
		return nil, err
	}
	if it.Status != Intake {
		if _, err := s.permit(ctx, call, Move{From: it.Status, To: it.Status, Projects: []string{it.Project}, New: true}, Claim{}); err != nil {
			return nil, err
		}
	}
	call.Target = it.ID
	it.record(call, "created", "Created in "+string(it.Status), EventData{To: it.Status})
	return &itemOut{Item: it}, nil
}

type updateIn struct {
	Ref
	Title *string `json:"title" max:"200"`
	fields
	ExpectedStatus Status `json:"expectedStatus" enum:"intake,triaged,ready,running,waiting,blocked,review,shipped,accepted,archived" doc:"The status that you last saw. Refuses the change if the item has since moved elsewhere"`
	Claim
}

func (s *Service) update(ctx context.Context, call *ops.Call, in *updateIn) (*itemOut, error) {
	it, err := in.Find(ctx, call)
	if err != nil {
		return nil, err
	}
	out, project := &itemOut{Item: it}, it.Project
	// An item that is already where it should go is no conflict, so a lost reply can be asked for again.
	if in.ExpectedStatus != "" && it.Status != in.ExpectedStatus && it.Status != in.Status {
		return nil, fault.Conflict("The item has moved from %s to %s, so nothing was changed. Look at it again first.", in.ExpectedStatus, it.Status).
			Coded("status_changed").With(out)
	}
	changed, err := s.apply(ctx, call, it, in.Title, &in.fields)
	if err != nil {
		return nil, err
	}
	if changed != nil {
		it.record(call, "updated", "Changed "+strings.Join(changed, ", "), EventData{Fields: changed})
	}
	move := Move{From: it.Status, To: cmp.Or(in.Status, it.Status), Projects: []string{project, it.Project}}
	if move.To != move.From || it.Project != project {
		if out.Warnings, err = s.permit(ctx, call, move, in.Claim); err != nil {
			return nil, err
		}
	}
	if move.To == move.From {
		return out, nil
	}
	reason := it.BlockedReason
	if it.Status == Blocked && in.BlockedReason == nil {
		reason = ""
	}
	it.moveTo(call, in.Status, reason, "")
	return out, nil
}

// permit asks the boards about a move that the caller makes.
func (s *Service) permit(ctx context.Context, call *ops.Call, m Move, c Claim) (warnings []string, err error) {
	if m.By, warnings, err = s.Actor(ctx, call, c); err != nil {
		return nil, err
	}
	return warnings, s.Permit(ctx, call, m)
}

type deleteOut struct {
	Deleted bool  `json:"deleted"`
	Item    *Item `json:"workItem"`
}

func deleteItem(ctx context.Context, call *ops.Call, in *Ref) (*deleteOut, error) {
	it, err := in.Find(ctx, call)
	if err != nil {
		return nil, err
	}
	records.Delete(call.Tx, it.ID)
	return &deleteOut{true, it}, nil
}

type linkIn struct {
	Ref
	RunID string `json:"runId" required:"true"`
}

type linkOut struct {
	Linked bool   `json:"linked"`
	Item   *Item  `json:"workItem"`
	RunID  string `json:"runId"`
}

func (s *Service) link(ctx context.Context, call *ops.Call, in *linkIn) (*linkOut, error) {
	r, err := s.Runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	return relink(ctx, call, r, in.Ref, in.ID)
}

func (s *Service) unlink(ctx context.Context, call *ops.Call, in *linkIn) (*linkOut, error) {
	r, err := s.Runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	if r.State.Item != in.ID {
		_, err := in.Find(ctx, call)
		return nil, cmp.Or[error](err, fault.Conflict("The run is not linked to this item. get_run_status shows its item."))
	}
	return relink(ctx, call, r, in.Ref, "")
}

// relink changes only the run. Observe stages the rest, so the item is read after it.
func relink(ctx context.Context, call *ops.Call, r *run.Run, ref Ref, to string) (*linkOut, error) {
	r.Link(to)
	if err := r.Save(ctx); err != nil {
		return nil, err
	}
	it, err := ref.Find(ctx, call)
	call.Detail = r.State.ID
	return &linkOut{to != "", it, r.State.ID}, err
}
