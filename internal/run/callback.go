package run

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// CallbackPath starts the path of every callback's address.
const CallbackPath = "/webhooks/callbacks/"

// Callback is one pass of one wait, in a run and in its retries. Its address
// is signed with the hub's key, so the store holds nothing that could call it.
type Callback struct {
	// line is the id of the first of those runs.
	line string
	// step is a digest of the name, which may hold anything.
	step string
	pass int
}

func stepDigest(step *definition.Step) string { return digest.Of([]byte(step.Name))[:12] }

func (c Callback) name() string { return fmt.Sprintf("%s.%s.%d", c.line, c.step, c.pass) }

func (c Callback) signature(key []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(c.name()))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

func (c Callback) path(key []byte) string { return CallbackPath + c.name() + "." + c.signature(key) }

func hasCallback(def *definition.Definition) bool {
	return slices.ContainsFunc(def.Waits, func(s *definition.Step) bool { return s.Wait.Callback })
}

// PrepareCallbacks makes the hub's key for a workflow that will need it, as on AWS the worker may not.
func (s *Service) PrepareCallbacks(ctx context.Context, def *definition.Definition) (err error) {
	if hasCallback(def) {
		_, err = s.callbackKey(ctx)
	}
	return err
}

func (s *Service) callbackKey(ctx context.Context) ([]byte, error) {
	return s.Secrets.Key(ctx, "callbacks")
}

// ParseCallback reads a path that has the shape of a callback's. Authentic says whether it is one.
func ParseCallback(path string) (c Callback, ok bool) {
	rest, ok := strings.CutPrefix(path, CallbackPath)
	parts := strings.Split(rest, ".")
	if !ok || len(parts) != 4 {
		return c, false
	}
	pass, err := strconv.Atoi(parts[2])
	return Callback{parts[0], parts[1], pass}, err == nil
}

// Authentic reports whether the hub made the path. It asks nothing of the store.
func (s *Service) Authentic(ctx context.Context, c Callback, path string) (bool, error) {
	key, err := s.callbackKey(ctx)
	return err == nil && hmac.Equal([]byte(c.path(key)), []byte(path)), err
}

// forwarding says which run takes the callbacks of a line. Without one, that is the first.
//
// A retry reads it before the mail of the run that it follows, and writes it. So does
// a call that an ended run keeps. Of two that race, the second therefore starts again.
type forwarding struct {
	Line  string `json:"line"`
	RunID string `json:"runId"`
}

var forwardings = store.Collection[forwarding]{Name: "callback-line", Spread: true, ID: func(f *forwarding) string { return f.Line }}

func (r *Run) takeOverCallbacks(ctx context.Context, line string) (err error) {
	if hasCallback(r.Def) {
		_, err = forwardings.Get(ctx, r.call.Tx, line)
		forwardings.Put(r.call.Tx, &forwarding{line, r.State.ID})
	}
	return err
}

// giveUpCallbacks is for a run that is being purged.
func (r *Run) giveUpCallbacks(ctx context.Context) error {
	if !hasCallback(r.Def) {
		return nil
	}
	f, err := forwardings.Get(ctx, r.call.Tx, cmp.Or(r.State.Start.Lineage, r.State.ID))
	if f != nil && f.RunID == r.State.ID {
		forwardings.Delete(r.call.Tx, f.Line)
	}
	return err
}

// CallBack stages a call to an authentic address. It returns the run that has it, and whether it was news.
func (s *Service) CallBack(ctx context.Context, call *ops.Call, c Callback, payload jsonx.Raw) (runID string, news bool, err error) {
	f, err := forwardings.Get(ctx, call.Tx, c.line)
	if err != nil {
		return "", false, err
	}
	f = cmp.Or(f, &forwarding{c.line, c.line})
	r, err := s.Open(ctx, call, f.RunID)
	if err != nil {
		return "", false, err
	}
	i := slices.IndexFunc(r.Def.Waits, func(s *definition.Step) bool { return s.Wait.Callback && stepDigest(s) == c.step })
	if i < 0 {
		return "", false, fault.NotFound("The run no longer has this wait.")
	}
	m := engine.Mail{Position: newPosition(), Step: r.Def.Waits[i].Name, Pass: c.pass, Payload: engine.Value{JSON: payload}}
	if news, err = r.CallBack(m); err != nil {
		return "", false, err
	}
	if news && r.State.End != nil && !r.State.End.Succeeded() {
		forwardings.Put(call.Tx, f)
	}
	return f.RunID, news, r.Save(ctx)
}

// addressBook makes the addresses of one run's callbacks.
type addressBook struct {
	origin, line string
	key          []byte
}

// addresses returns nil for a run without callbacks, and before its start.
func (r *Run) addresses(ctx context.Context) (*addressBook, error) {
	if r.State.Start == nil || !hasCallback(r.Def) {
		return nil, nil
	}
	key, err := r.service.callbackKey(ctx)
	if err != nil {
		return nil, err
	}
	return &addressBook{cmp.Or(r.service.Origin, r.call.BaseURL), cmp.Or(r.State.Start.Lineage, r.State.ID), key}, nil
}

func (b *addressBook) address(task engine.Task) string {
	return b.origin + Callback{b.line, stepDigest(task.Step), task.Pass}.path(b.key)
}

// credentials returns, by name, the addresses that are to be redacted, and their signatures, which show without
// them. Those of the pass before still turn up in payloads; older ones can settle nothing.
func (b *addressBook) credentials(r *Run) map[string]string {
	if b == nil {
		return nil
	}
	values := map[string]string{}
	for _, step := range r.Def.Waits {
		now := r.State.Of(step).Pass
		for pass := max(now-1, 0); pass <= now && step.Wait.Callback; pass++ {
			c, name := Callback{b.line, stepDigest(step), pass}, fmt.Sprintf("callbacks.%s (pass %d)", step.Name, pass+1)
			values[name], values[name+" signature"] = b.origin+c.path(b.key), c.signature(b.key)
		}
	}
	return values
}

// Credentials returns the values that the job may be given besides its secrets, which must not be logged or stored either.
func (j Job) Credentials() (values []string) {
	for _, value := range j.addresses.credentials(j.Run) {
		values = append(values, value)
	}
	return values
}

// Addressed runs prepare, which builds the job's call, with the callbacks' addresses in its input.
// It returns a Block if the input needs one, and this process does not know where the hub is.
func (j Job) Addressed(prepare func()) (block *engine.Block) {
	if j.addresses == nil || !j.Calls() {
		prepare()
		return nil
	}
	j.Run.Reveal(func(task engine.Task) string {
		if j.addresses.origin == "" {
			block = j.Bundle.Lacks(j.Step, fmt.Sprintf("Step %q hands out callbacks.%s, but nothing here serves HTTP. "+
				"Run stepwell serve, or set STEPWELL_PUBLIC_URL to the address of the server that does, then call advance_run.", j.Name, task.Name))
		}
		return j.addresses.address(task)
	}, prepare)
	return block
}
