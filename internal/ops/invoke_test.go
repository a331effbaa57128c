package ops_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
)

type note struct {
	Name string    `json:"name" required:"true"`
	Body jsonx.Raw `json:"body,omitzero"`
}

var notes = store.Collection[note]{Name: "note", ID: func(n *note) string { return n.Name }}

type fixture struct {
	*testing.T
	db  *store.DB
	reg *ops.Registry
	now stamp.Time
	log bytes.Buffer
}

// newFixture declares "add", which refuses a name that is taken, as changed by adjust.
func newFixture(t *testing.T, adjust func(*ops.Op[note, note])) *fixture {
	f := &fixture{T: t, db: storetest.Open(t), now: stamp.Now()}
	f.reg = ops.NewRegistry(f.db, func() stamp.Time { return f.now }, slog.New(slog.NewJSONHandler(&f.log, nil)))
	op := ops.Op[note, note]{
		Spec: ops.Spec{Name: "add", Scopes: ops.Writers, Audit: "note.add"},
		Handle: func(ctx context.Context, call *ops.Call, in *note) (*note, error) {
			call.Target = in.Name
			if taken, err := notes.Get(ctx, call.Tx, in.Name); err != nil || taken != nil {
				return nil, errors.Join(err, fault.Conflict("taken"))
			}
			notes.Create(call.Tx, in)
			return in, nil
		},
	}
	if adjust != nil {
		adjust(&op)
	}
	ops.Add(f.reg, op)
	return f
}

// expect takes a reply, or a failure's status and code.
func (f *fixture) expect(origin ops.Origin, args, want string) {
	f.Helper()
	reply, err := f.reg.Invoke(f.Context(), origin, "add", jsonx.Raw(args))
	if err != nil {
		reply = fmt.Appendf(nil, "%d %s", fault.As(err).Status, fault.As(err).Code)
	}
	if string(reply) != want {
		f.Errorf("%s: got %s (%v), want %s", args, reply, err, want)
	}
}

func (f *fixture) expectAudit(want ...string) {
	f.Helper()
	page, err := ops.AuditRows.List(f.Context(), f.db.Begin(), store.Listing[ops.AuditRow]{})
	var got []string
	for _, row := range page.Items {
		got = append(got, strings.TrimSpace(row.Actor+" "+row.Action+" "+row.Target))
	}
	if err != nil || !slices.Equal(got, want) {
		f.Errorf("audit: got %q, %v; want %q", got, err, want)
	}
}

func with(scope ops.Scope) ops.Origin {
	return ops.Origin{Caller: ops.Caller{ID: string(scope), Name: string(scope), Scopes: []ops.Scope{scope}}}
}

func TestKeyReplaysTheSameArgumentsOnly(t *testing.T) {
	f := newFixture(t, nil)
	const first = `{"name":"a","body":{"y":9007199254740993,"x":1}}`
	f.expect(owner, `{"idempotencyKey":"k","name":"a","body":{"y":9007199254740993,"x":1}}`, first)
	f.expect(owner, `{ "body": {"x":1, "y":9007199254740993}, "name":"a", "idempotency_key":"k"}`, first)
	f.expect(owner, `{"idempotencyKey":"k","name":"a","body":"{\"x\":1,\"y\":9007199254740993}"}`, first)
	f.expect(owner, `{"idempotencyKey":"k","name":"a","body":{"y":9007199254740992,"x":1}}`, "409 idempotency_conflict")
	f.expect(with(ops.MCP), `{"idempotencyKey":"k","name":"b"}`, `{"name":"b"}`)
	f.now = f.now.Add(30 * 24 * time.Hour)
	f.expect(owner, `{"idempotencyKey":"k","name":"c"}`, `{"name":"c"}`)
	f.expectAudit("owner note.add a", "mcp note.add b", "owner note.add c")
}

func TestTwentyIdenticalCallsGetOneReply(t *testing.T) {
	f := newFixture(t, nil)
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() { f.expect(owner, `{"idempotencyKey":"k","name":"a"}`, `{"name":"a"}`) })
	}
	calls.Wait()
	f.expectAudit("owner note.add a")
}

func TestCallThatSeesItsTwinsEffectReplays(t *testing.T) {
	const args = `{"idempotencyKey":"k","name":"a"}`
	var f *fixture
	overtaken := false
	f = newFixture(t, func(op *ops.Op[note, note]) {
		handle := op.Handle
		op.Handle = func(ctx context.Context, call *ops.Call, in *note) (*note, error) {
			if !overtaken {
				overtaken = true
				f.expect(owner, args, `{"name":"a"}`)
			}
			return handle(ctx, call, in)
		}
	})
	f.expect(owner, args, `{"name":"a"}`)
}

func TestFaultAroundTheCommitLeavesNoKeyStuck(t *testing.T) {
	f := newFixture(t, nil)
	backend, broken := f.db.Backend, func([]store.Write) error { return errors.New("cut") }
	f.db.Backend = &storetest.Faulty{Backend: backend, Before: broken}
	f.expect(owner, `{"idempotencyKey":"k","name":"a"}`, "500 internal")
	f.db.Backend = &storetest.Faulty{Backend: backend, After: broken}
	f.expect(owner, `{"idempotencyKey":"k","name":"a"}`, `{"name":"a"}`)
	f.expect(owner, `{"idempotencyKey":"k","name":"a"}`, `{"name":"a"}`)
	f.expectAudit("owner note.add a")
}

func TestRetryStartsFromTheArgumentsAsSent(t *testing.T) {
	tries := 0
	f := newFixture(t, func(op *ops.Op[note, note]) {
		op.Handle = func(_ context.Context, _ *ops.Call, in *note) (*note, error) {
			in.Name += "!"
			if tries++; tries == 1 {
				return nil, store.ErrConflict
			}
			return in, nil
		}
	})
	f.expect(owner, `{"name":"a"}`, `{"name":"a!"}`)
}

func TestRefusedStoredAndThen(t *testing.T) {
	f := newFixture(t, func(op *ops.Op[note, note]) {
		op.NeedsKey = true
		op.Handle = func(_ context.Context, call *ops.Call, in *note) (*note, error) {
			call.Refused, call.Stored = in.Name == "bad", &note{Name: "hidden"}
			return in, nil
		}
		op.Then = func(_ context.Context, _ *ops.Call, _, out *note) (*note, error) {
			return &note{Name: out.Name + " then"}, nil
		}
	})
	f.expect(owner, `{"name":"a"}`, "400 invalid_arguments")
	f.expect(owner, `{"idempotencyKey":"k","name":"bad"}`, `{"name":"bad then"}`)
	f.expect(owner, `{"idempotencyKey":"k","name":"secret"}`, `{"name":"secret then"}`)
	f.expect(owner, `{"idempotencyKey":"k","name":"secret"}`, `{"name":"hidden then"}`)
	f.expectAudit("owner note.add")
}

func TestKeyIsListedOnlyWhereItEarnsItsBytes(t *testing.T) {
	for _, c := range []struct {
		spec   ops.Spec
		listed bool
	}{
		{ops.Spec{}, true}, {ops.Spec{Core: true, NeedsKey: true}, true},
		{ops.Spec{Core: true}, false}, {ops.Spec{Step: true}, false}, {ops.Spec{OwnKey: true}, false}, {ops.Spec{Method: "GET"}, false},
	} {
		reg := echoRegistry()
		ops.Add(reg, ops.Op[struct{}, note]{Spec: c.spec})
		if schema := reg.All()[1].InputSchema(); bytes.Contains(schema, []byte("idempotencyKey")) != c.listed || !bytes.Contains(schema, []byte("properties")) {
			t.Errorf("%+v: got %s", c.spec, schema)
		}
	}
}

func TestNoKeyAndNoAuditAddNoRequest(t *testing.T) {
	f := newFixture(t, func(op *ops.Op[note, note]) { op.Audit = "" })
	meter := storetest.NewMeter(f.db.Backend)
	f.db.Backend = meter
	f.expect(owner, `{"name":"a"}`, `{"name":"a"}`)
	if got := meter.Take(); got.Gets != 1 || got.Puts != 1 || got.Transactions+got.Queries != 0 {
		t.Errorf("got %+v, want only the handler's read and put", got)
	}
}

func TestDenialsComeFirstAndAreAudited(t *testing.T) {
	f := newFixture(t, func(op *ops.Op[note, note]) {
		op.Handle = func(_ context.Context, call *ops.Call, in *note) (*note, error) {
			call.Target = in.Name
			return nil, fault.Forbidden("not yours")
		}
	})
	_, err := f.reg.Invoke(t.Context(), with(ops.Read), "add", jsonx.Raw(`{"name":1}`))
	if body := ops.ErrorBody(fault.As(err)); !bytes.HasSuffix(body, []byte(`"code":"forbidden","status":403,"required":["api","mcp"]}`)) {
		t.Errorf("got %s", body)
	}
	f.expect(with(ops.API), `{"name":"a"}`, "403 forbidden")
	f.expectAudit("read access.denied", "api access.denied a")
}

func TestRefuseShapesAllButBadArguments(t *testing.T) {
	f := newFixture(t, func(op *ops.Op[note, note]) {
		op.Handle = func(context.Context, *ops.Call, *note) (*note, error) { panic("boom") }
		op.Refuse = func(_ *ops.Call, in *note, err *fault.Error) any { return note{Name: in.Name + " " + err.Code} }
	})
	f.expect(with(ops.Read), `{"name":"a"}`, `{"name":"a forbidden"}`)
	f.expect(owner, `{"name":"a"}`, `{"name":"a internal"}`)
	f.expect(owner, `{}`, "400 invalid_arguments")
}

func TestUnknownErrorIsLoggedOnceAndHidden(t *testing.T) {
	f := newFixture(t, func(op *ops.Op[note, note]) {
		op.Handle = func(_ context.Context, call *ops.Call, _ *note) (*note, error) {
			call.RunID = "r1"
			return nil, errors.New("disk on fire")
		}
	})
	_, err := f.reg.Invoke(t.Context(), owner, "add", jsonx.Raw(`{"name":"payload"}`))
	log := f.log.String()
	if strings.Contains(err.Error(), "fire") || strings.Count(log, "fire") != 1 || strings.Contains(log, "payload") {
		t.Errorf("got %v, and the log %s", err, log)
	}
	if got := gjson.Get(log, "..1.[operation,caller,outcome,run_id]").Raw; got != `["add","owner","internal","r1"]` {
		t.Errorf("the call's line has %s", got)
	}
}

func TestPassedDeadlineIsRetryable(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	_, err := echoRegistry().Invoke(ctx, owner, "echo", nil)
	if f := fault.As(err); f == nil || f.Status != 503 || !f.Retryable {
		t.Errorf("got %+v", f)
	}
}
