package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
)

// caller is the holder of a token.
type caller struct {
	name   string
	scopes []string
}

func (c caller) has(scope string) bool {
	return slices.Contains(c.scopes, scope) || slices.Contains(c.scopes, "admin")
}

// drives reports whether the caller may start and steer runs.
func (c caller) drives() bool { return c.has("api") || c.has("mcp") }

var (
	owner = caller{"owner", []string{"admin"}}
	// callers have every scope between them. The runner among them never holds a task.
	callers = []caller{
		owner,
		{"agent", []string{"api", "mcp"}},
		{"assistant", []string{"mcp"}},
		{"driver", []string{"api", "approvals"}},
		{"approver", []string{"approvals"}},
		{"outsider", []string{"approvals"}},
		{"reader", []string{"read"}},
		{"idle runner", []string{"runner"}},
	}
)

func callersWho(may func(caller) bool) []caller {
	return slices.DeleteFunc(slices.Clone(callers), func(c caller) bool { return !may(c) })
}

// object is an operation's arguments, or part of them.
type object = map[string]any

func encode(v any) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return text
}

type request struct {
	tool string
	args object
	by   caller
	// forbidden says that the caller has no right to this.
	forbidden bool
	// invalid says that the request is bad on purpose, and stormy that it was last sent while things went wrong.
	invalid, stormy bool
	// heard gets the reply, if the hub did what was asked.
	heard func(reply gjson.Result)
	// unheard, if set, is told when it did not or no reply came. The request is then not sent again.
	unheard func(status int)
}

// reply is what came of a request.
type reply struct {
	gjson.Result
	status int
	// again says that the hub asks for the request to be repeated.
	again bool
	text  string
}

func (r reply) done() bool {
	envelope := r.Get("status").Str
	return r.status < http.StatusBadRequest && envelope != "error" && envelope != "blocked" && r.Get("answer_recorded").Type != gjson.False
}

func quietly(ctx context.Context) context.Context {
	return ops.WithLogger(ctx, slog.New(slog.DiscardHandler))
}

// postCallback stands for a POST of the payload to the url, which takes no token.
const postCallback = "POST"

func (p *process) post(ctx context.Context, args gjson.Result) reply {
	response := httptest.NewRecorder()
	body := strings.NewReader(args.Get("payload").Raw)
	p.app.Webhooks.Receive(response, httptest.NewRequestWithContext(ctx, http.MethodPost, args.Get("url").Str, body), hubURL)
	text := response.Body.String()
	return reply{Result: gjson.Parse(text), status: response.Code, again: response.Code >= http.StatusInternalServerError, text: text}
}

func (p *process) invoke(ctx context.Context, by caller, tool string, args []byte) reply {
	ctx, cancel := context.WithTimeout(ctx, ops.RequestTimeout)
	defer cancel()
	if tool == postCallback {
		return p.post(ctx, gjson.ParseBytes(args))
	}
	origin := ops.Origin{Caller: ops.Caller{ID: by.name, Name: by.name}, NoWait: true}
	for _, scope := range by.scopes {
		origin.Caller.Scopes = append(origin.Caller.Scopes, ops.Scope(scope))
	}
	raw, status, err := p.app.Registry.Respond(ctx, origin, p.app.Registry.Lookup(tool), args)
	if refusal := fault.As(err); refusal != nil {
		return reply{status: refusal.Status, again: refusal.Retryable || refusal.Status >= http.StatusInternalServerError, text: refusal.Message}
	}
	r := reply{Result: gjson.ParseBytes(raw), status: status}
	r.text, r.again = r.Raw, slices.Contains([]string{"ENGINE_INTERNAL", "UNAVAILABLE", "DEADLINE_EXCEEDED", "STATE_RUN_BUSY"}, r.Get("error_code").Str)
	return r
}

// ask calls the witness, as the owner.
func (w *world) ask(tool string, args object) gjson.Result {
	r := w.witness.invoke(context.Background(), owner, tool, encode(args))
	if !r.done() {
		w.t.Fatalf("seed %d: %s: %s: %s", w.seed, answered, tool, r.text)
	}
	return r.Result
}

// submit sends a request with a new key, and has someone who may send it. In the storm, it is now and then anyone.
func (w *world) submit(req *request, may func(caller) bool) {
	if req.by.name == "" {
		req.by = pick(w.rng, callersWho(may)...)
		if w.faultRate > 0 && w.oneIn(6) {
			req.by = pick(w.rng, callers...)
		}
	}
	req.forbidden, req.args["idempotencyKey"] = !may(req.by), fmt.Sprint("key ", w.moment())
	if w.send(req); w.faultRate > 0 && w.oneIn(10) {
		w.send(req) // An impatient client does not wait for the first reply.
	}
}

func (w *world) send(req *request) {
	args := encode(req.args)
	req.stormy = w.store.lags
	w.spawn(func(ctx context.Context, p *process) {
		r := p.invoke(ctx, req.by, req.tool, args)
		w.await(ctx, "reply")
		lost := p.dead || w.strikes("reply lost on the way to the caller")
		if !lost {
			w.checkReply(req, args, r)
		}
		switch {
		case !lost && r.done():
			if req.heard != nil {
				req.heard(r.Result)
			}
		case req.unheard != nil:
			req.unheard(r.status)
		case lost || r.again:
			w.unanswered = append(w.unanswered, req)
		}
	})
}
