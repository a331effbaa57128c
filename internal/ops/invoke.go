package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Codes of failures that the registry itself reports.
const (
	CodeUnknownOperation = "unknown_operation"
	CodeInternal         = "internal"
	CodeDeadline         = "deadline_exceeded"
)

// RequestTimeout is how long a driver gives one request. It ends inside API Gateway's 30 s.
const RequestTimeout = 25 * time.Second

// MaxRequestBytes is the largest request that a driver accepts.
const MaxRequestBytes = 1 << 20

// diskFullWait is long because a person must act.
const diskFullWait = 30 * time.Second

// invocation is one call on its way through Invoke.
type invocation struct {
	*Registry
	op       *Operation
	args     jsonx.Raw
	screened Screened
	// rider may be nil.
	rider Rider
	// decoded and call belong to the latest try.
	decoded *decoder
	call    *Call
	// outcome is "ok", "replayed", "refused" or a failure's code.
	outcome string
	// status is the REST status that the reply asks for, or zero.
	status int
}

// restStatuser is a reply that can have another REST status than its operation's; zero means that one.
type restStatuser interface{ RESTStatus() int }

func statusOf(reply any) int {
	if own, ok := reply.(restStatuser); ok {
		return own.RESTStatus()
	}
	return 0
}

// Invoke calls the operation with this name or alias and returns its reply, a
// compact JSON object. An error is always a *fault.Error.
func (r *Registry) Invoke(ctx context.Context, origin Origin, name string, args jsonx.Raw) (jsonx.Raw, error) {
	return r.InvokeWith(ctx, origin, name, args, nil)
}

// Rider stages more writes in call.Tx, to commit with an operation's own. It runs after each
// try of Handle that succeeds, with that reply and its REST status. Its error commits nothing.
type Rider func(call *Call, reply jsonx.Raw, status int) error

// InvokeWith is Invoke with a Rider. A failure is then always an error, whatever the operation's Refuse.
func (r *Registry) InvokeWith(ctx context.Context, origin Origin, name string, args jsonx.Raw, rider Rider) (jsonx.Raw, error) {
	op := r.Lookup(name)
	if op == nil {
		return nil, r.unknown(name)
	}
	reply, _, err := r.respond(ctx, origin, op, args, rider)
	return reply, err
}

// Respond is Invoke that also returns the reply's REST status.
func (r *Registry) Respond(ctx context.Context, origin Origin, op *Operation, args jsonx.Raw) (jsonx.Raw, int, error) {
	return r.respond(ctx, origin, op, args, nil)
}

func (r *Registry) respond(ctx context.Context, origin Origin, op *Operation, args jsonx.Raw, rider Rider) (jsonx.Raw, int, error) {
	if ctx.Value(loggerKey{}) == nil {
		ctx = WithLogger(ctx, r.log)
	}
	started := time.Now()
	v := &invocation{Registry: r, op: op, args: args, rider: rider, call: &Call{Origin: origin, Now: r.clock()}, outcome: "ok"}
	reply, err := recovering(func() (jsonx.Raw, error) { return v.run(ctx) })
	if err != nil {
		reply, err = v.fail(ctx, err)
	}
	reply, err = v.hide(reply, err)
	v.logCall(ctx, started)
	if err != nil {
		return nil, 0, err
	}
	return withWarnings(reply, v.decoded.warnings.list()), cmp.Or(v.status, op.Status, http.StatusOK), nil
}

func (r *Registry) unknown(name string) *fault.Error {
	hint := ""
	if len(r.all) > 0 {
		hint = fmt.Sprintf(" The nearest name is %q.", r.byName[nearest(name, slices.Sorted(maps.Keys(r.byName)))].Name)
	}
	return fault.NotFound("There is no operation named %.60q.%s", name, hint).Coded(CodeUnknownOperation)
}

func (v *invocation) run(ctx context.Context) (jsonx.Raw, error) {
	v.decoded = v.op.decode(v.args)
	if err := v.op.authorize(v.call.Caller, v.args); err != nil {
		return nil, err
	}
	if err := v.screenArguments(ctx); err != nil {
		return nil, err
	}
	if err := v.decoded.err(v.op.Name); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	out, reply, err := v.commit(ctx)
	if err != nil || !v.op.handlers.hasThen() {
		return reply, err
	}
	if out == nil {
		out = reflect.New(v.op.out).Interface()
		if err := jsonx.Unmarshal(reply, out); err != nil {
			return nil, fmt.Errorf("read the stored reply: %w", err)
		}
	}
	tx := v.db.Begin()
	v.call.Tx = tx
	if out, err = v.op.handlers.then(ctx, v.call, v.decoded.in, out); err != nil {
		return nil, err
	}
	if err := tx.Commit(ctx); err != nil {
		return nil, err
	}
	v.status = cmp.Or(statusOf(out), v.status)
	return jsonx.Marshal(out)
}

// errReplay abandons a try whose idempotency key turns out to be used.
var errReplay = errors.New("the idempotency key is used")

// commit runs Handle until its writes commit. After a replay, out is nil.
func (v *invocation) commit(ctx context.Context) (out any, reply jsonx.Raw, err error) {
	key, err := v.newKey()
	if err != nil {
		return nil, nil, err
	}
	var used *keyRecord
	lookUp := func(tx *store.Tx) (err error) {
		if used, err = key.find(ctx, tx, v.call.Now); used != nil {
			return errReplay
		}
		return err
	}
	tries := 0
	err = v.db.Update(ctx, func(tx *store.Tx) (err error) {
		// Nothing that a lost try did to its input or its call may reach the next.
		if tries++; tries > 1 {
			v.decoded, v.call = v.op.decode(v.args), &Call{Origin: v.call.Origin, Now: v.clock()}
		}
		v.call.Tx = tx
		if key != nil {
			v.call.Intent = key.hash
		}
		if err := lookUp(tx); err != nil {
			return err
		}
		out, err = v.op.handlers.handle(ctx, v.call, v.decoded.in)
		if key != nil && (err != nil || v.call.Refused) {
			// Handle may have refused only because it saw the effect of its own twin, which committed meanwhile.
			if err := lookUp(v.db.Begin()); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
		v.status = statusOf(out)
		if key != nil || v.rider != nil || !v.op.handlers.hasThen() {
			if reply, err = jsonx.Marshal(out); err != nil {
				return err
			}
		}
		if v.rider != nil {
			if err := v.rider(v.call, reply, cmp.Or(v.status, v.op.Status, http.StatusOK)); err != nil {
				return err
			}
		}
		if v.call.Refused {
			return nil
		}
		if action := cmp.Or(v.call.Audit, v.op.Audit); action != "" {
			v.audit(tx, action, v.call.Detail)
		}
		return key.use(tx, v.call, reply, v.status)
	})
	switch {
	case used != nil:
		v.outcome, v.status = "replayed", used.Status
		reply, err = key.replay(used, v.call)
		return nil, reply, err
	case v.call.Refused:
		v.outcome = "refused"
	}
	return out, reply, err
}

// fail turns any error into the operation's own refusal, or into one that a caller may see.
func (v *invocation) fail(ctx context.Context, err error) (jsonx.Raw, error) {
	shown := v.show(ctx, err)
	v.outcome = shown.Code
	if shown.Status == http.StatusForbidden && v.op.Writes() {
		v.auditDenial(ctx, shown)
	}
	if v.decoded == nil || v.rider != nil || shown.Code == CodeInvalidArguments && v.decoded.problems.count > 0 {
		return nil, shown
	}
	v.call.Tx = v.db.Begin()
	reply, err := recovering(func() (jsonx.Raw, error) {
		refusal := v.op.handlers.refuse(v.call, v.decoded.in, shown)
		if refusal == nil {
			return nil, shown
		}
		v.status = cmp.Or(statusOf(refusal), shown.Status)
		return jsonx.Marshal(refusal)
	})
	if err != nil {
		return nil, v.show(ctx, err)
	}
	return reply, nil
}

func (v *invocation) show(ctx context.Context, err error) *fault.Error {
	if known := fault.As(err); known != nil {
		return known
	}
	if errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return fault.Unavailable("%s did not finish in time. Call it again; with the same idempotency key, nothing is done twice.", v.op.Name).
			Coded(CodeDeadline).Retry(0)
	}
	Logger(ctx).ErrorContext(ctx, "operation failed", "operation", v.op.Name, "error", err)
	if errors.Is(err, syscall.ENOSPC) {
		return fault.Unavailable("The server's disk is full. Ask the operator to free some space, then call %s again.", v.op.Name).
			Coded("disk_full").Retry(diskFullWait)
	}
	return fault.New(http.StatusInternalServerError, CodeInternal,
		"%s failed inside the server. Try again; if it keeps failing, ask the operator to read the server's log.", v.op.Name)
}

func recovering(f func() (jsonx.Raw, error)) (reply jsonx.Raw, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			reply, err = nil, fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return f()
}

func (v *invocation) logCall(ctx context.Context, started time.Time) {
	log := Logger(ctx)
	if !log.Enabled(ctx, slog.LevelInfo) {
		return
	}
	attrs := append(make([]slog.Attr, 0, 5),
		slog.String("operation", v.op.Name),
		slog.String("caller", v.call.Caller.ID),
		slog.String("outcome", v.outcome),
		slog.Float64("ms", float64(time.Since(started).Microseconds())/1000))
	runID := v.call.RunID
	if runID == "" && (v.op.Step || strings.HasPrefix(v.op.Audit, "run.")) {
		runID = v.call.Target
	}
	if runID != "" {
		attrs = append(attrs, slog.String("run_id", fmt.Sprintf("%.64s", runID)))
	}
	log.LogAttrs(ctx, slog.LevelInfo, "call", attrs...)
}
