package schedules

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Declare adds the operations.
func (s *Service) Declare(reg *ops.Registry) {
	read := func(name, path, description string) ops.Spec {
		return ops.Spec{Name: name, Description: description, Method: http.MethodGet, Path: "/schedules" + path, Toolset: "schedules"}
	}
	write := func(name, method, path, action, description string) ops.Spec {
		spec := read(name, path, description)
		spec.Method, spec.Scopes, spec.Audit = method, ops.Admins, "schedule."+action
		return spec
	}
	const one = "/{scheduleId}"

	ops.Add(reg, ops.Op[ops.Paging, listOut]{Spec: read("list_schedules", "", "List schedules, oldest first."), Handle: s.list})
	ops.Add(reg, ops.Op[Ref, Saved]{Spec: read("get_schedule", one, "Read a schedule: its next and last firing, and why it is broken if it is."), Handle: s.get})
	ops.Add(reg, ops.Op[previewIn, previewOut]{Spec: read("preview_schedule", "/preview", "Check a cron, and see it in words with its next five times."), Handle: preview})

	create := write("create_schedule", http.MethodPost, "", "created", "Run a workflow on a cron, or once at runAt.")
	create.Status = http.StatusCreated
	ops.Add(reg, ops.Op[Request, Saved]{Spec: create, Handle: s.create})

	update := write("update_schedule", http.MethodPatch, one, "updated", "Change a schedule. Omitted fields are kept; cron and runAt replace each other.")
	update.Idempotent = true
	ops.Add(reg, ops.Op[updateIn, Saved]{Spec: update, Handle: s.update})

	enable := write("enable_schedule", http.MethodPost, one+"/enable", "enabled", "Turn a disabled or mended schedule on, from its next time.")
	enable.Idempotent = true
	ops.Add(reg, ops.Op[Ref, Saved]{Spec: enable, Handle: s.enable})

	disable := write("disable_schedule", http.MethodPost, one+"/disable", "disabled", "Turn a schedule off. Its runs go on.")
	disable.Idempotent = true
	ops.Add(reg, ops.Op[Ref, Saved]{Spec: disable, Handle: s.disable})

	remove := write("delete_schedule", http.MethodDelete, one, "deleted", "Delete a schedule. Its runs are kept.")
	remove.Destructive = true
	ops.Add(reg, ops.Op[Ref, deleteOut]{Spec: remove, Handle: s.delete})

	now := write("run_schedule_now", http.MethodPost, one+"/run-now", "fired", "Start a schedule's run now, even if it is disabled. Its next time stays.")
	now.NeedsKey, now.OpenWorld, now.Status = true, true, http.StatusAccepted
	ops.Add(reg, ops.Op[Ref, runOut]{Spec: now, Handle: s.runNow})
}

// Ref names a schedule.
type Ref struct {
	ScheduleID string `json:"scheduleId" required:"true" alias:"id"`
}

func (r *Ref) find(ctx context.Context, call *ops.Call) (*schedule, error) {
	call.Target = r.ScheduleID
	sc, err := load(ctx, call.Tx, r.ScheduleID)
	if err == nil && sc == nil {
		err = fault.NotFound("There is no schedule %.64q. Call list_schedules.", r.ScheduleID)
	}
	return sc, err
}

type listOut struct {
	Schedules []*View `json:"schedules"`
	ops.Paged
}

// maxPage keeps a page of the largest inputs inside Lambda's reply.
const maxPage = 100

// list pages by key and not with ops.List, which fails at a record that cannot be decoded.
func (s *Service) list(ctx context.Context, call *ops.Call, in *ops.Paging) (*listOut, error) {
	if in.Cursor != "" && (!strings.HasPrefix(in.Cursor, "sched_") || len(in.Cursor) > 64) {
		return nil, fault.Invalid("The cursor is not one of this list. Pass the last page's nextCursor.")
	}
	limit := min(cmp.Or(in.Limit, 50), maxPage)
	items, err := call.Tx.Query(ctx, store.Query{PK: definitions.Name, After: in.Cursor, Limit: limit + 1})
	if err != nil {
		return nil, err
	}
	out, ids := new(listOut), make([]string, min(limit, len(items)))
	for i := range ids {
		ids[i] = items[i].SK
	}
	if len(items) > limit {
		out.NextCursor = ids[limit-1]
	}
	page, err := loadMany(ctx, call.Tx, ids)
	if err != nil {
		return nil, err
	}
	out.Schedules, err = s.views(ctx, call, page)
	return out, err
}

func (s *Service) get(ctx context.Context, call *ops.Call, in *Ref) (*Saved, error) {
	sc, err := in.find(ctx, call)
	if err != nil {
		return nil, err
	}
	v, err := s.view(ctx, call, sc)
	return &Saved{Schedule: v}, err
}

type previewIn struct {
	Cron     string `json:"cron" required:"true" max:"200"`
	Timezone string `json:"timezone" max:"64" doc:"IANA zone; UTC by default"`
}

type previewOut struct {
	Valid    bool   `json:"valid"`
	Error    string `json:"error,omitzero"`
	Timezone string `json:"timezone"`
	Preview
}

func preview(_ context.Context, call *ops.Call, in *previewIn) (*previewOut, error) {
	out := &previewOut{Timezone: cmp.Or(in.Timezone, "UTC")}
	zone, err := loadZone(out.Timezone)
	if err != nil {
		return nil, err
	}
	if r, err := parseCron(in.Cron, zone, call.Now); err != nil {
		out.Error = reasonOf(err)
	} else {
		out.Valid, out.Preview = true, r.preview(call.Now, 5)
	}
	return out, nil
}

func (s *Service) create(ctx context.Context, call *ops.Call, in *Request) (*Saved, error) {
	out, err := s.save(ctx, call, nil, in)
	if err == nil {
		call.Target = out.Schedule.ID
	}
	return out, err
}

type updateIn struct {
	Ref
	Name     string `json:"name" max:"120"`
	Workflow string `json:"workflow" alias:"workflowSlug,capability,capabilitySlug"`
	Settings
}

func (s *Service) update(ctx context.Context, call *ops.Call, in *updateIn) (*Saved, error) {
	sc, err := in.find(ctx, call)
	if err != nil {
		return nil, err
	}
	return s.save(ctx, call, sc, &Request{in.Name, in.Workflow, in.Settings})
}

func (s *Service) enable(ctx context.Context, call *ops.Call, in *Ref) (*Saved, error) {
	return s.update(ctx, call, &updateIn{Ref: *in, Settings: Settings{Enabled: new(true)}})
}

// disable checks nothing, so that any schedule can be turned off.
func (s *Service) disable(ctx context.Context, call *ops.Call, in *Ref) (*Saved, error) {
	sc, err := in.find(ctx, call)
	if err != nil {
		return nil, err
	}
	sc.moveTo(0)
	sc.putProgress(call.Tx)
	v, err := s.view(ctx, call, sc)
	return &Saved{Schedule: v}, err
}

type deleteOut struct {
	Deleted  bool  `json:"deleted"`
	Schedule *View `json:"schedule"`
}

func (s *Service) delete(ctx context.Context, call *ops.Call, in *Ref) (*deleteOut, error) {
	sc, err := in.find(ctx, call)
	if err != nil {
		return nil, err
	}
	v, err := s.view(ctx, call, sc)
	if err != nil {
		return nil, err
	}
	return &deleteOut{true, v}, sc.remove(ctx, call.Tx)
}

type runOut struct {
	run.Reply
	Schedule *View `json:"schedule"`
}

func (s *Service) runNow(ctx context.Context, call *ops.Call, in *Ref) (*runOut, error) {
	sc, err := in.find(ctx, call)
	if err != nil {
		return nil, err
	}
	f, broken, err := s.examine(ctx, call, sc)
	if err != nil {
		return nil, err
	}
	if broken != nil {
		return nil, fault.Conflict("%s", broken.reason)
	}
	if skip, err := sc.mustSkip(ctx, call.Tx); err != nil {
		return nil, err
	} else if skip {
		return nil, fault.Conflict("The schedule's overlap is skip, and its run %s has not ended. Wait for that run, or cancel it.", sc.LastRunID)
	}
	r, err := s.start(ctx, call, sc, f.target, "manual")
	if err != nil {
		return nil, err
	}
	call.Detail = "run " + sc.LastRunID
	out := new(runOut)
	if out.Reply, err = r.Reply(); err != nil {
		return nil, err
	}
	out.Schedule, err = s.view(ctx, call, sc)
	return out, err
}
