package views_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

const epoch = stamp.Time(1_700_000_000_000)

// seed stores the summaries numbered from up to to, four in each millisecond, past the meter.
func seed(t testing.TB, db *store.DB, from, to int, title string) {
	t.Helper()
	statuses := []run.Status{run.Succeeded, run.Failed, run.Running, run.WaitingApproval}
	for ; from < to; from += 50 {
		if err := db.Update(t.Context(), func(tx *store.Tx) error {
			for i := from; i < min(from+50, to); i++ {
				run.Summaries.Overwrite(tx, &run.Summary{
					ID: fmt.Sprintf("%036d", i), Workflow: fmt.Sprint("w", i%3), WorkflowName: "Seeded", Title: fmt.Sprint(title, i), Status: statuses[i%4],
					Origin: engine.Origin{Type: "mcp", Label: "owner"}, CreatedAt: epoch + stamp.Time(i/4), UpdatedAt: epoch,
				})
			}
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestListFilters(t *testing.T) {
	h := newHub(t)
	seed(t, h.Backends.DB, 0, 96, "Title ")
	for filters, total := range map[string]int{
		`"q":""`: 96, `"status":"failed"`: 24, `"status":"assigned"`: 0, `"capability":"w1"`: 32, `"workflows":"w0,w2"`: 64,
		`"workflow":"w1","status":"running"`: 8, `"workflow":"w1","status":"succeeded"`: 8, `"query":"tITLE 1"`: 11,
		fmt.Sprintf(`"since":"%s","until":"%s"`, epoch+1, epoch+7): 28,
		fmt.Sprintf(`"since":"%s","until":"%s"`, epoch+7, epoch+1): 0,
	} {
		page := h.Do(t, "list_runs", "{%s}", filters).OK()
		page.Want(fmt.Sprint("total=", total), "totalExact=true", fmt.Sprint("runs.#=", min(total, 20)))
		h.Do(t, "list_runs", `{%s,"cursor":%q}`, filters, page.Get("nextCursor").Str).OK().Want(fmt.Sprint("total=", total))
	}
}

func TestPagingReturnsEachRunOnceWhileRunsAreAdded(t *testing.T) {
	h := newHub(t)
	const stored = 230
	costly := strings.Repeat("\x01", run.TitleRunes)
	seed(t, h.Backends.DB, 0, stored, costly)
	next, added := stored-1, stored
	for cursor := ""; next == stored-1 || cursor != ""; added += 3 {
		page := h.Do(t, "list_runs", `{"cursor":%q}`, cursor).OK()
		page.Want("total=100", "totalExact=false")
		if len(page.Raw) >= 16000 {
			t.Errorf("a default page has %d bytes", len(page.Raw))
		}
		for _, id := range page.Get("runs.#.id").Array() {
			if id.Str != fmt.Sprintf("%036d", next) {
				t.Fatalf("run %s came in place of %d", id.Str, next)
			}
			next--
		}
		cursor = page.Get("nextCursor").Str
		seed(t, h.Backends.DB, added, added+3, costly)
	}
	if next != -1 {
		t.Errorf("paging stopped before run %d", next)
	}
}

func TestReadsDoNotGrowWithTheRuns(t *testing.T) {
	home := t.TempDir()
	h, unmetered := newHub(t, testkit.WithHome(home)), testkit.New(t, testkit.WithHome(home))
	h.register("note", reviewed)
	ref := fmt.Sprintf(`{"runId":%q}`, h.start("note", `{}`))
	calls := [][2]string{
		{"list_runs", `{}`}, {"list_runs", `{"limit":100}`}, {"list_runs", `{"query":"nothing"}`}, {"list_runs", `{"query":"title"}`},
		{"list_runs", `{"status":"failed"}`}, {"list_runs", `{"workflow":"w1"}`}, {"list_attention_runs", `{}`},
		{"get_dashboard", `{}`}, {"get_menu", `{}`}, {"get_run_status", ref}, {"get_run_handoff", ref},
	}
	measure := func() (items []int) {
		for _, c := range calls {
			h.Meter.Take()
			h.Do(t, c[0], "%s", c[1]).OK()
			items = append(items, h.Meter.Take().ItemsRead)
		}
		return items
	}
	seed(t, unmetered.Backends.DB, 0, 1000, "Title ")
	before := measure()
	seed(t, unmetered.Backends.DB, 1000, 10000, "Title ")
	for i, after := range measure() {
		if after > before[i] {
			t.Errorf("%s read %d items among 1,000 runs, and %d among 10,000", calls[i], before[i], after)
		}
	}
	if search := h.Do(t, "list_runs", `{"query":"nothing"}`).OK(); search.Get("note").Str == "" || search.Get("nextCursor").Str == "" {
		t.Errorf("a search that stopped early does not say so: %s", search.Raw)
	}
}

func BenchmarkHub(b *testing.B) {
	h := &hub{t: b, Hub: testkit.New(b)}
	h.register("note", reviewed)
	seed(b, h.Backends.DB, 0, 1000, "Title ")
	ref := fmt.Sprintf(`{"runId":%q}`, h.start("note", `{}`))
	for _, c := range []struct {
		name, tool string
		arguments  func() string
	}{
		{"read", "get_run_status", func() string { return ref }},
		{"list100", "list_runs", func() string { return `{"limit":100}` }},
		{"create", "run_workflow", func() string { return `{"id":"note","idempotencyKey":"` + uuid.NewString() + `"}` }},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := h.Registry.Invoke(b.Context(), ops.Origin{Caller: ops.Owner, BaseURL: h.URL}, c.tool, jsonx.Raw(c.arguments())); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
