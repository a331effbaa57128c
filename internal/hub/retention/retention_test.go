package retention_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

const source = `
id: note
name: Note
version: 1
steps:
  write: {description: Write., execution: agent}
  review: {description: Review., execution: auto, depends_on: [write], trust: human_confirmed}
`

// ledger knows which items are stored, and can fail one commit.
type ledger struct {
	store.Backend
	mu     sync.Mutex
	items  map[store.Key]store.Item
	failIn int
}

func (l *ledger) Commit(ctx context.Context, writes []store.Write) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failIn--; l.failIn == 0 {
		return errors.New("the store is down")
	}
	if err := l.Backend.Commit(ctx, writes); err != nil {
		return err
	}
	for _, w := range writes {
		switch w.Action {
		case store.Put:
			l.items[w.Item.Key] = w.Item
		case store.Delete:
			delete(l.items, w.Item.Key)
		}
	}
	return nil
}

func (l *ledger) failCommit(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failIn = n
}

func start(t *testing.T) (hub *testkit.Hub, l *ledger, home string) {
	l, home = &ledger{items: map[store.Key]store.Item{}}, t.TempDir()
	hub = testkit.New(t, testkit.WithHome(home),
		testkit.WithFailures(), testkit.WithBackend(func(b store.Backend) store.Backend { l.Backend = b; return l }))
	hub.Register(t, source)
	return hub, l, home
}

const keyed = `{"workflow_id":"note","idempotency_key":"once"}`

// finished makes a run with an item, a gate, a value apart, a spilled trace buffer, artifacts and an upload.
func finished(t *testing.T, hub *testkit.Hub, artifacts int) (id, item string) {
	id = hub.Do(t, "start_run", keyed).Get("run_id").Str
	item = hub.Do(t, "create_factory_item", `{"title":"Notes","idempotencyKey":"item"}`).Get("workItem.id").Str
	hub.Do(t, "link_factory_item_run", `{"workItemId":%q,"runId":%q,"idempotencyKey":"link"}`, item, id)
	entries := strings.Repeat(`{"event":"read","data":{"text":"`+strings.Repeat("x", 450)+`"}},`, 170)
	hub.Do(t, "append_trace", `{"run_id":%q,"step_id":"write","writer_nonce":"other","entries":[%s{"event":"end"}]}`, id, entries)
	hub.Do(t, "execute_step", `{"run_id":%q,"command":"write","params":{"text":%q}}`, id, strings.Repeat("é<", 250_000))
	for i := range artifacts {
		hub.Do(t, "put_artifact", `{"runId":%q,"name":"a.txt","content":"%d"}`, id, i)
	}
	hub.Do(t, "put_artifact", `{"runId":%q,"name":"b.bin","sizeBytes":9,"sha256":"%064d"}`, id, 0)
	gate := hub.Do(t, "get_run_state", `{"run_id":%q}`, id).Get("pending_gate.gate_id").Str
	if end := hub.Do(t, "submit_human_response", `{"run_id":%q,"gate_id":%q,"choice":"approve"}`, id, gate); end.Get("run_phase").Str != "completed" {
		t.Fatalf("the run did not complete: %.500s", end)
	}
	return id, item
}

func ref(id string) string { return fmt.Sprintf(`{"runId":%q}`, id) }

func TestPurgeLeavesNothingWhereverItIsCutShort(t *testing.T) {
	for failing, finishedAtOnce := 1, false; !finishedAtOnce; failing++ {
		hub, l, home := start(t)
		id, item := finished(t, hub, 1)
		l.failCommit(failing)
		_, err := hub.Registry.Invoke(t.Context(), ops.Origin{Caller: ops.Owner}, "purge_run", []byte(ref(id)))
		finishedAtOnce = err == nil
		l.failCommit(0)
		hub.Do(t, "get_factory_item", `{"workItemId":%q}`, item)
		hub.Do(t, "purge_run", ref(id))

		audited := 0
		for key, stored := range l.items {
			switch {
			case key.PK == "audit":
				audited += strings.Count(string(stored.Data), "run.purged")
			case stored.ExpiresAt != 0, strings.HasPrefix(key.PK, "runkey"), strings.HasPrefix(key.PK, "item-events"):
			case key.PK == "approvals", strings.Contains(key.PK+key.SK+string(stored.Data), id):
				t.Errorf("commit %d failed, and %v is left", failing, key)
			}
		}
		if audited != 1 {
			t.Errorf("commit %d failed, and the purge has %d audit rows", failing, audited)
		}
		err = filepath.WalkDir(home, func(path string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() && (strings.Contains(path, id) || strings.Contains(filepath.ToSlash(path), "/items/")) {
				t.Errorf("commit %d failed, and %s is left", failing, path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		if next := hub.Do(t, "start_run", keyed).Get("run_id").Str; next == "" || next == id {
			t.Errorf("the purged run's key started %q", next)
		}
	}
}

func TestAWriterThatReadBeforeThePurgeLoses(t *testing.T) {
	hub, _, _ := start(t)
	id, _ := finished(t, hub, 0)
	hub.Do(t, "unlink_factory_item_run", `{"workItemId":%q,"runId":%q,"idempotencyKey":"unlink"}`, hub.Do(t, "get_run_status", ref(id)).Get("run.workItemId").Str, id)
	late := &ops.Call{Now: hub.App.Clock(), Tx: hub.Backends.DB.Begin()}
	if _, err := hub.Runs.Note(t.Context(), late, id, engine.Note{Type: "late"}); err != nil {
		t.Fatal(err)
	}
	hub.Do(t, "purge_run", ref(id))
	if err := late.Tx.Commit(t.Context()); !errors.Is(err, store.ErrConflict) {
		t.Errorf("the late commit returned %v", err)
	}
}

func TestARetryOutlivesItsPurgedSuccessor(t *testing.T) {
	hub, _, _ := start(t)
	id, _ := finished(t, hub, 0)
	retry := func(key string) string {
		return hub.Do(t, "retry_run", `{"runId":%q,"fromStep":"review","idempotencyKey":%q}`, id, key).Get("run.id").Str
	}
	first := retry("first")
	hub.Do(t, "cancel_run", `{"runId":%q,"idempotencyKey":"cancel"}`, first)
	hub.Do(t, "purge_run", ref(first))
	second := retry("second")
	hub.Do(t, "purge_run", ref(id))
	if verdict := hub.Do(t, "verify_run", ref(second)); !verdict.Get("valid").Bool() {
		t.Errorf("the second retry: %s", verdict)
	}
}

func TestAnExportVerifiesOfflineUnlessChanged(t *testing.T) {
	hub, _, _ := start(t)
	id, _ := finished(t, hub, 35)
	text, pages := "", 0
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		page := hub.Do(t, "export_run", `{"runId":%q,"cursor":%q}`, id, cursor)
		text, cursor = text+page.Get("text").Str, page.Get("nextCursor").Str
	}
	head := hub.Do(t, "verify_run", ref(id)).Get("headHash").Str
	if v, err := run.VerifyExport(strings.NewReader(text), head); err != nil || !v.Valid || v.HeadHash != head || pages < 2 {
		t.Fatalf("%d pages give %+v, %v", pages, v, err)
	}
	lines := strings.SplitAfter(text, "\n")
	end := len(lines) - 2
	for name, changed := range map[string]string{
		"an entry":       strings.Replace(text, `"choice":"approve"`, `"choice":"reject"`, 1),
		"a value":        strings.Replace(text, "é<", "e<", 1),
		"the workflow":   strings.Replace(text, "Review.", "Preview.", 1),
		"the last entry": strings.Join(lines[:end-1], "") + lines[end],
		"the end":        strings.Join(lines[:end], ""),
		"what follows":   text + lines[end-1],
	} {
		if v, err := run.VerifyExport(strings.NewReader(changed), ""); err != nil || v.Valid {
			t.Errorf("a change to %s gives %+v, %v", name, v, err)
		}
	}
}

func TestAnExportOfTextThatIsNotUTF8Verifies(t *testing.T) {
	hub, _, _ := start(t)
	// The MCP endpoint refuses such text, but a webhook or a service can send it.
	invoke := func(tool, args string) {
		if _, err := hub.Registry.Invoke(t.Context(), ops.Origin{Caller: ops.Owner}, tool, []byte(args)); err != nil {
			t.Fatal(err)
		}
	}
	invoke("start_run", `{"workflow_id":"note","params":{"inline":"caf`+"\xe9"+`"}}`)
	id := hub.Do(t, "list_runs", nil).Get("runs.0.id").Str
	invoke("execute_step", `{"run_id":"`+id+`","command":"write","params":{"apart":"`+strings.Repeat("caf\xe9", 5000)+`"}}`)
	text := hub.Do(t, "export_run", ref(id)).Get("text").Str
	if !strings.Contains(text, `"recordBase64"`) || !strings.Contains(text, `"valueBase64"`) {
		t.Errorf("the export does not keep the bytes: %.300s", text)
	}
	if v, err := run.VerifyExport(strings.NewReader(text), ""); err != nil || !v.Valid || v.Entries < 2 {
		t.Errorf("got %+v, %v", v, err)
	}
}
