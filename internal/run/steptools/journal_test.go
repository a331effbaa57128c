package steptools_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/internal/testkit"
)

func withFaults(f *storetest.Faulty) testkit.Option {
	return testkit.WithBackend(func(b store.Backend) store.Backend { f.Backend = b; return f })
}

func agents(n int) (steps string) {
	for i := range n {
		steps += fmt.Sprintf("\n  s%d: {execution: agent}", i+1)
	}
	return steps
}

func TestAColdProcessReadsWhatAWarmOneHolds(t *testing.T) {
	h := newHub(t, agents(66))
	h.start(`{}`)
	behind := h.cold()
	behind.state()
	for i := 1; i <= 66; i++ {
		h.execute(fmt.Sprint("s", i), `{"text":"`+strings.Repeat("x", 60)+`"}`).Want("status=ok")
		if (i+1)%32 <= 2 {
			h.cold().state().Want("@this=" + h.state().Raw)
		}
	}
	behind.state().Want("@this=" + h.state().Raw)
	behind.verify().Want("valid=true", "entries=67")
}

func TestVerifyFindsTampering(t *testing.T) {
	large := `{"text":"` + strings.Repeat("x", 9000) + `"}`
	edit := func(seq int, old, replacement string) func(*hub) {
		return func(h *hub) {
			db := h.Backends.DB.Backend
			item, err := db.Get(h.t.Context(), store.Key{PK: "run#" + h.run, SK: fmt.Sprintf("%010d", seq)})
			testkit.Must(h.t, err)
			item.Data = bytes.Replace(item.Data, []byte(old), []byte(replacement), 1)
			write := store.Write{Item: item}
			if old == "" {
				write.Action = store.Delete
			}
			testkit.Must(h.t, db.Commit(h.t.Context(), []store.Write{write}))
		}
	}
	for name, tamper := range map[string]func(*hub){
		"entry":       edit(5, `"n":1`, `"n":2`),
		"syntax":      edit(5, `"n":1`, `"n"`),
		"bundle":      edit(0, `"bundle":"`, `"bundle":"0`),
		"checkpoint":  edit(32, `"status":"completed"`, `"status":"failed"`),
		"first entry": edit(0, "", ""),
		"gap":         edit(7, "", ""),
		"tail":        edit(33, "", ""),
		"value": func(h *hub) {
			testkit.Must(h.t, h.Backends.DB.Blobs.Put(h.t.Context(), "runs/"+h.run+"/"+digest.Of([]byte(large)), []byte(`{}`)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHub(t, agents(33))
			h.start(large)
			for i := range 33 {
				h.execute(fmt.Sprint("s", i+1), `{"n":1}`)
			}
			h.verify().Want("valid=true")
			tamper(h)
			h.verify().Want("valid=false")
		})
	}
}

func TestAFaultAtAnyWriteIsSurvived(t *testing.T) {
	const commits = 5 // Start, answer, claim, report, decision.
	for n := range 2 * commits {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			faulty, left := &storetest.Faulty{}, n/2
			h := newHub(t, `
  a: {execution: agent}
  b: {execution: auto, depends_on: [a], uses_service: api, operation: ok, service_method: create, gate: {ask: after}}`, withFaults(faulty), testkit.WithFailures())
			hook := func([]store.Write) error {
				if left--; left == -1 {
					return errors.New("the connection broke")
				}
				return nil
			}
			if n%2 == 0 {
				faulty.Before = hook
			} else {
				faulty.After = hook
			}
			for range 2 {
				h.run = h.call("start_run", `"workflow_id":"w","idempotency_key":"k"`).Get("run_id").Str
			}
			h.execute("a", `{}`)
			h.execute("a", `{}`)
			h.work(0)
			h.work(0)
			gate := h.gate()
			h.answer(gate, "approve")
			h.answer(gate, "approve").Want("status=ok", "run_phase=completed")
			h.verify().Want("valid=true", fmt.Sprint("entries=", commits))
			h.wantRequests(1)
			if left >= 0 {
				t.Error("the fault never came")
			}
		})
	}
}
