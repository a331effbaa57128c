package formats_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/journal"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/internal/testkit"
)

const firstRelease = "testdata/format-1.zip"

func TestTheFirstWriteShutsOutAnOlderProcess(t *testing.T) {
	r := unpack(t, firstRelease)
	older, err := sql.Open("sqlite", filepath.Join(r.dir, "home", "stepwell.db"))
	must(t, err)
	defer older.Close()
	put := func() error { // As format 1 writes.
		_, err := older.ExecContext(t.Context(), "INSERT INTO items (pk, sk, rev) VALUES ('a', 'b', 'c') ON CONFLICT (pk, sk) DO UPDATE SET rev = excluded.rev")
		return err
	}
	must(t, put())
	b := r.open(t)
	wantMarks := func(want int) {
		t.Helper()
		mark, err := b.DB.Version(t.Context())
		must(t, err)
		var file int
		must(t, older.QueryRowContext(t.Context(), "PRAGMA user_version").Scan(&file))
		if mark != want || file != want {
			t.Errorf("the mark is %d and the file's version %d, want %d", mark, file, want)
		}
	}
	hub := r.still(t, b)
	call(t, hub, "verify_run", `{"runId":%q}`, r.Runs["long"].ID)
	wantMarks(1)
	must(t, put())

	call(t, hub, "create_factory_item", `{"title":"New"}`)
	wantMarks(store.Format)
	if err := put(); err == nil || !strings.Contains(err.Error(), "upgrade Stepwell") {
		t.Errorf("the older process wrote: %v", err)
	}
}

func entryKey(run string, seq int64) store.Key {
	return store.Key{PK: "run#" + run, SK: fmt.Sprintf("%010d", seq)}
}

// stored returns an item's data, and plant replaces it, behind the hub's back.
func stored(t *testing.T, b app.Backends, key store.Key) []byte {
	t.Helper()
	item, err := b.DB.Backend.Get(t.Context(), key)
	must(t, err)
	return item.Data
}

func plant(t *testing.T, b app.Backends, key store.Key, data []byte) {
	t.Helper()
	must(t, b.DB.Backend.Commit(t.Context(), []store.Write{{Item: store.Item{Key: key, Rev: "planted", Data: data}}}))
}

// follow plants a well-chained entry after the run's last, with more members in the entry and in its record.
func follow(t *testing.T, b app.Backends, run storedRun, inEntry, inRecord string) store.Key {
	last, err := b.DB.Backend.Query(t.Context(), store.Query{PK: "run#" + run.ID, Descending: true, Limit: 1})
	must(t, err)
	before := gjson.GetBytes(last[0].Data, "entry")
	seq := before.Get("seq").Int() + 1
	entry := fmt.Sprintf(`{"seq":%d,"at":%s,"events":[{"noted":{"type":"later"}}]%s}`, seq, before.Get("at").Raw, inEntry)
	plant(t, b, entryKey(run.ID, seq), fmt.Appendf(nil, `{"hash":%q,"entry":%s%s}`, digest.Of([]byte(run.Head+entry)), entry, inRecord))
	return entryKey(run.ID, seq)
}

func wantVerdict(t *testing.T, hub *testkit.Hub, run storedRun, problem string) {
	t.Helper()
	v := call(t, hub, "verify_run", `{"runId":%q}`, run.ID)
	if v.Get("valid").Bool() != (problem == "") || !strings.Contains(v.Get("problem").Str, problem) {
		t.Errorf("want the problem %q, got %s", problem, v.Raw)
	}
}

func TestAForgedCheckpointOfTheFirstFoldIsCaughtAndNeverUsed(t *testing.T) {
	r := unpack(t, firstRelease)
	b := r.open(t)
	forge := func(data []byte) []byte {
		return bytes.Replace(data, []byte(`"status":"completed"`), []byte(`"status":"failed"`), 1)
	}
	inline := entryKey(r.Runs["long-inline"].ID, 32)
	plant(t, b, inline, forge(stored(t, b, inline)))

	apart, folder := entryKey(r.Runs["long"].ID, 64), "runs/"+r.Runs["long"].ID+"/"
	record := stored(t, b, apart)
	hash := gjson.GetBytes(record, "checkpoint.sha256").Str
	state, err := blob.Read(t.Context(), b.DB.Blobs, folder+hash)
	must(t, err)
	must(t, b.DB.Blobs.Put(t.Context(), folder+digest.Of(forge(state)), forge(state)))
	plant(t, b, apart, bytes.Replace(record, []byte(hash), []byte(digest.Of(forge(state))), 1))

	hub := r.still(t, b)
	for _, run := range []storedRun{r.Runs["long-inline"], r.Runs["long"]} {
		wantVerdict(t, hub, run, "checkpoint")
		if failed := call(t, hub, "get_run_state", `{"run_id":%q}`, run.ID).Get("failed_steps"); failed.Raw != "[]" {
			t.Errorf("the failed steps are %s", failed.Raw)
		}
	}
}

func TestAnotherFoldsCheckpointIsCheckedByItsSealAndReplaced(t *testing.T) {
	r := unpack(t, firstRelease)
	b, run := r.open(t), r.Runs["long"]
	const state = `{"held":"in another way"}`
	key := follow(t, b, run, fmt.Sprintf(`,"checkpoint":{"fold":%d,"sha256":%q}`, journal.Fold+1, digest.Of([]byte(state))), `,"checkpoint":{"json":`+state+`}`)
	hub := r.still(t, b)
	wantVerdict(t, hub, run, "")
	call(t, hub, "pause_run", `{"runId":%q}`, run.ID)
	wantVerdict(t, hub, run, "")

	meter := storetest.NewMeter(b.DB.Backend)
	cold := r.still(t, app.Backends{DB: store.New(meter, b.DB.Blobs), Keys: b.Keys, Queue: b.Queue})
	meter.Take()
	done := call(t, cold, "get_run_state", `{"run_id":%q}`, run.ID).Get("completed_steps.#").Int()
	if used := meter.Take(); used.Queries != 1 || done != 70 {
		t.Errorf("after the run's next entry, a cold read took %+v and found %d steps done", used, done)
	}

	plant(t, b, key, bytes.Replace(stored(t, b, key), []byte("another way"), []byte("a forged way"), 1))
	wantVerdict(t, hub, run, "checkpoint")
}

func TestWhatANewerReleaseStoredIsRefusedAndKept(t *testing.T) {
	r := unpack(t, firstRelease)
	b := r.open(t)
	hub := r.still(t, b)
	extend := func(data []byte) []byte { return jsonx.Set(data, "later", jsonx.Raw("1")) }
	refused := func(key store.Key, tool, args string, values ...any) {
		t.Helper()
		before := stored(t, b, key)
		reply := hub.Do(t, tool, args, values...)
		if !strings.Contains(reply.Raw, "/later") || !strings.Contains(reply.Raw, "upgrade Stepwell") || !bytes.Equal(before, stored(t, b, key)) {
			t.Errorf("%s on %v: %.400s", tool, key, reply.Raw)
		}
	}
	for name, more := range map[string][2]string{"paused": {`,"later":1`, ""}, "held": {"", `,"later":1`}} {
		key := follow(t, b, r.Runs[name], more[0], more[1])
		for _, tool := range []string{"verify_run", "get_run_status", "cancel_run"} {
			refused(key, tool, `{"runId":%q}`, r.Runs[name].ID)
		}
	}

	board := store.Key{PK: "boards", SK: "notes"}
	plant(t, b, board, extend(stored(t, b, board)))
	refused(board, "update_board", `{"boardSlug":"notes","title":"Other"}`)

	schedule := store.Key{PK: "schedules", SK: call(t, hub, "list_schedules", "{}").Get("schedules.0.id").Str}
	plant(t, b, schedule, extend(stored(t, b, schedule)))
	refused(schedule, "update_schedule", `{"scheduleId":%q,"name":"Other"}`, schedule.SK)

	// A member that the chain does not cover is damage.
	first := entryKey(r.Runs["note"].ID, 1)
	plant(t, b, first, bytes.Replace(stored(t, b, first), []byte(`"seq":1,`), []byte(`"seq":1,"later":1,`), 1))
	wantVerdict(t, hub, r.Runs["note"], "does not match its hash")

	bundle := []byte(gjson.GetBytes(r.file(t, "exports/note.jsonl"), "bundle").Str)
	for _, data := range [][]byte{extend(bundle), jsonx.Set(bundle, "definition", extend(jsonx.Member(bundle, "definition")))} {
		if _, err := workflows.DecodeBundle(digest.Of(data), data); err == nil || !strings.Contains(err.Error(), "upgrade Stepwell") {
			t.Errorf("a newer bundle gives %v", err)
		}
	}
}
