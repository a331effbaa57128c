package app_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/testkit/awstest"
)

// tries is how often each case is timed. The fastest counts, as it was disturbed least.
const tries = 12

// timings holds each case's fastest time at each size.
type timings map[string][]time.Duration

// take times a case at each size in turn. try returns how long its measured part took.
func (ts timings) take(name string, sizes int, try func(size int) time.Duration) {
	best := slices.Repeat([]time.Duration{time.Hour}, sizes)
	for range tries {
		for size := range sizes {
			best[size] = min(best[size], try(size))
		}
	}
	ts[name] = best
}

// ratio compares the two largest sizes.
func (ts timings) ratio(name string) float64 {
	times := ts[name]
	return float64(times[len(times)-1]) / float64(times[len(times)-2])
}

// report prints the ten worst ratios, or with -v all of them.
func (ts timings) report(b *testing.B, sizes string) {
	names := slices.SortedFunc(maps.Keys(ts), func(x, y string) int { return cmp.Compare(ts.ratio(y), ts.ratio(x)) })
	fmt.Printf("%d cases; µs at %s; ratio of the last two\n", len(names), sizes)
	for i, name := range names {
		if i == 10 && !testing.Verbose() {
			break
		}
		fmt.Printf("%-42s", name)
		for _, d := range ts[name] {
			fmt.Printf("%9d", d.Microseconds())
		}
		fmt.Printf("%8.2f\n", ts.ratio(name))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ts.ratio(names[0]), "worst-ratio")
	b.ReportMetric(ts.ratio(names[len(names)/2]), "median-ratio")
}

func (w *world) timed(b *testing.B, call channel, op *ops.Operation, args jsonx.Raw) time.Duration {
	began := time.Now()
	status, reply := call(b, w.Hub, testkit.OwnerToken, op, args)
	took := time.Since(began)
	if !succeeded(status) {
		b.Errorf("%s: %d %.300s", op.Name, status, reply.Raw)
	}
	return took
}

// undoable is a back end whose commits can be taken back, since a sample succeeds only once.
type undoable struct {
	store.Backend
	mu     sync.Mutex
	before map[store.Key]store.Write
}

func (u *undoable) wrap(b store.Backend) store.Backend {
	u.Backend, u.before = b, map[store.Key]store.Write{}
	return u
}

func (u *undoable) Commit(ctx context.Context, writes []store.Write) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, w := range writes {
		if _, seen := u.before[w.Item.Key]; seen {
			continue
		}
		switch item, err := u.Get(ctx, w.Item.Key); {
		case errors.Is(err, store.ErrNotFound):
			u.before[w.Item.Key] = store.Write{Action: store.Delete, Item: store.Item{Key: w.Item.Key}}
		case err != nil:
			return err
		default:
			u.before[item.Key] = store.Write{Item: item}
		}
	}
	return u.Backend.Commit(ctx, writes)
}

// keep accepts the commits so far, and returns the writes that would have undone them.
func (u *undoable) keep() []store.Write {
	u.mu.Lock()
	defer u.mu.Unlock()
	defer clear(u.before)
	return slices.Collect(maps.Values(u.before))
}

// load commits in bulk, and past undoing.
func (u *undoable) load(b *testing.B, writes []store.Write) {
	var group sync.WaitGroup
	for batch := range slices.Chunk(writes, store.MaxWrites) {
		group.Go(func() {
			if err := u.Backend.Commit(b.Context(), batch); err != nil {
				b.Error(err)
			}
		})
	}
	group.Wait()
}

// stage is a world that is the same at every try.
type stage struct {
	*world
	rows *undoable
}

func newStage(b *testing.B, start func(testing.TB, ...testkit.Option) *world, home string) stage {
	rows := new(undoable)
	s := stage{start(b, testkit.WithHome(home), testkit.WithBackend(rows.wrap)), rows}
	rows.keep()
	return s
}

func (s stage) try(b *testing.B, call channel, op *ops.Operation) time.Duration {
	values := maps.Clone(s.values)
	took := s.timed(b, call, op, s.sample(b, op))
	s.values = values
	s.rows.load(b, s.rows.keep())
	s.Clock.Advance(time.Second)
	return took
}

// note starts a run of the note and makes up to two more calls, which finish it.
func (w *world) note(b *testing.B, calls int, text string) (run string) {
	run = w.Do(b, "start_run", `{"workflow_id":"note"}`).Get("run_id").Str
	if calls > 0 {
		gate := w.Do(b, "execute_step", `{"run_id":%q,"command":"write","params":{"text":%q}}`, run, text).Get("gate.gate_id").Str
		if gate == "" {
			b.Fatal("the note reached no gate")
		}
		if calls > 1 {
			w.Do(b, "submit_human_response", `{"run_id":%q,"gate_id":%q,"choice":"approve"}`, run, gate)
		}
	}
	return run
}

// seed fills the store. The newest 90 runs are real: a third each running, at a gate and finished. The
// others are one finished run's rows under other ids, so they list but would not verify.
func (s stage) seed(b *testing.B, runs, workflows int) {
	const played = 90
	for i := range workflows - 1 {
		s.Register(b, strings.Replace(noteSource, "id: note", fmt.Sprint("id: note-", i), 1))
	}
	s.rows.keep()
	s.Clock.Advance(-time.Hour)
	run := s.note(b, 2, "A note.")
	var keys []store.Key
	for _, w := range s.rows.keep() {
		keys = append(keys, w.Item.Key)
	}
	rows, err := s.rows.GetMany(b.Context(), keys)
	if err != nil {
		b.Fatal(err)
	}
	var writes []store.Write
	for i := range runs - played - 1 {
		// A gate's id shares this part with its run's.
		part, other := run[9:18], fmt.Sprintf("%04x-%04x", i>>12, i&0xfff)
		rekey := func(k store.Key) store.Key {
			return store.Key{PK: strings.ReplaceAll(k.PK, part, other), SK: strings.ReplaceAll(k.SK, part, other)}
		}
		for _, row := range rows {
			row.Key, row.Data = rekey(row.Key), bytes.ReplaceAll(row.Data, []byte(part), []byte(other))
			for n, key := range row.Indexes {
				row.Indexes[n] = rekey(key)
			}
			writes = append(writes, store.Write{Item: row, If: store.Condition{Absent: true}})
		}
		if len(writes) >= 10_000 {
			s.rows.load(b, writes)
			writes = writes[:0]
		}
	}
	s.rows.load(b, writes)
	s.Clock.Advance(time.Hour)
	for i := range played {
		s.note(b, i%3, "A note.")
	}
	s.rows.keep()
}

// BenchmarkScaleOfTheStore times every operation, and the main commands and console pages, on hubs of three sizes.
func BenchmarkScaleOfTheStore(b *testing.B) {
	const sizes = "100 runs and 10 workflows, 10,000 and 100, 100,000 and 1,000"
	var homes []string
	var plain, copilot []stage
	for _, size := range [][2]int{{100, 10}, {10_000, 100}, {100_000, 1000}} {
		home := b.TempDir()
		homes, plain, copilot = append(homes, home), append(plain, newStage(b, newWorld, home)), append(copilot, newStage(b, newCopilotWorld, home))
		plain[len(plain)-1].seed(b, size[0], size[1])
	}
	b.Run("operations", func(b *testing.B) {
		ts := timings{}
		for _, op := range plain[0].Registry.All() {
			stages := plain
			if op.Toolset == "copilot" {
				stages = copilot
			}
			for via, call := range channels {
				if via == "rest" || op.NoTool == "" {
					ts.take(op.Name+" "+via, len(stages), func(size int) time.Duration { return stages[size].try(b, call, op) })
				}
			}
		}
		ts.take("list_runs of 100 rest", len(plain), func(size int) time.Duration {
			return plain[size].timed(b, overREST, plain[size].Registry.Lookup("list_runs"), jsonx.Raw(`{"limit":100}`))
		})
		ts.report(b, sizes)
	})
	b.Run("commands", func(b *testing.B) {
		ts, binary := timings{}, awstest.Binary(b, "cmd/stepwell")
		for _, line := range []string{"run list", "run inspect RUN", "run logs RUN", "workflows", "workflow describe note", "preflight note", "approval list", "usage", "audit"} {
			ts.take(line, len(homes), func(size int) time.Duration {
				run := strings.Trim(plain[size].fill(b, "$run"), `"`)
				command := exec.CommandContext(b.Context(), binary, strings.Fields(strings.Replace(line, "RUN", run, 1)+" --local")...)
				command.Dir, command.Env = homes[size], []string{"HOME=" + homes[size], "STEPWELL_HOME=" + homes[size]}
				began := time.Now()
				if output, err := command.CombinedOutput(); err != nil {
					b.Errorf("%s: %v: %s", line, err, output)
				}
				return time.Since(began)
			})
		}
		ts.report(b, sizes)
	})
	b.Run("console", func(b *testing.B) {
		ts, draw := timings{}, browse(b)
		for _, page := range []string{"approvals", "runs", "runs/RUN", "workflows", "workflows/note", "schedules"} {
			ts.take(page, len(plain), func(size int) time.Duration {
				return draw(plain[size].URL + "/app/" + strings.Replace(page, "RUN", strings.Trim(plain[size].fill(b, "$run"), `"`), 1))
			})
		}
		ts.report(b, sizes)
	})
}

// browse starts a browser, and returns a function that tells how long it takes to draw a page.
func browse(b *testing.B) func(url string) time.Duration {
	if _, err := os.Stat("../../test/clients/node_modules"); err != nil {
		b.Skip("it needs Node, Chromium and `npm ci --prefix test/clients`")
	}
	browser := exec.Command("node", "../../test/clients/console/time.js")
	browser.Env, browser.Stderr = append(os.Environ(), "STEPWELL_TOKEN="+testkit.OwnerToken), os.Stderr
	urls, inErr := browser.StdinPipe()
	times, outErr := browser.StdoutPipe()
	if err := errors.Join(inErr, outErr, browser.Start()); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _, _ = urls.Close(), browser.Wait() })
	return func(url string) (took time.Duration) {
		fmt.Fprintln(urls, url)
		if _, err := fmt.Fscanln(times, &took); err != nil {
			b.Fatalf("%s: %v", url, err)
		}
		return took * time.Microsecond
	}
}

// timeReads times every operation that reads a run, on each of runs.
func (w *world) timeReads(b *testing.B, step string, runs ...string) timings {
	ts := timings{}
	for _, op := range w.Registry.All() {
		for _, arg := range op.Arguments() {
			if op.Method != http.MethodGet || !arg.Required || usual[arg.Name] != "$run" || op.Name == "wait_for_run" {
				continue
			}
			args := jsonx.Raw(nil)
			if op.Name == "get_step_output" {
				args = jsonx.Set(args, "step", jsonx.Must(step))
			}
			for via, call := range channels {
				if via == "rest" || op.NoTool == "" {
					ts.take(op.Name+" "+via, len(runs), func(size int) time.Duration {
						return w.timed(b, call, op, jsonx.Set(args, arg.Name, jsonx.Must(runs[size])))
					})
				}
			}
		}
	}
	return ts
}

// BenchmarkScaleOfARun times the run tools on two runs of one long workflow.
func BenchmarkScaleOfARun(b *testing.B) {
	w := newWorld(b)
	var source strings.Builder
	source.WriteString(testkit.Workflow("long", "steps:\n  s0: {description: Begin., execution: agent}\n"))
	for i := range 1000 + 2*tries {
		fmt.Fprintf(&source, "  s%d: {description: Go on., execution: agent, depends_on: [s%d]}\n", i+1, i)
	}
	w.Register(b, source.String())
	runs, done := make([]string, 2), make([]int, 2)
	answer := func(call channel, size int) time.Duration {
		done[size]++
		return w.timed(b, call, w.Registry.Lookup("execute_step"),
			fmt.Appendf(nil, `{"run_id":%q,"command":"s%d","params":{"text":"Done."}}`, runs[size], done[size]-1))
	}
	for size, steps := range []int{100, 1000} {
		runs[size] = w.Do(b, "start_run", `{"workflow_id":"long"}`).Get("run_id").Str
		for range steps {
			answer(overMCP, size)
		}
	}
	ts := w.timeReads(b, "s0", runs...)
	for via, call := range channels {
		ts.take("execute_step "+via, len(runs), func(size int) time.Duration { return answer(call, size) })
	}
	ts.report(b, "100 and 1,000 steps done")
}

// BenchmarkScaleOfAnOutput times the run tools on runs that differ in the size of one output.
func BenchmarkScaleOfAnOutput(b *testing.B) {
	w := newWorld(b)
	var texts, runs []string
	for _, size := range []int{300, 100_000, 1_000_000} {
		text := strings.Repeat("word ", size/5)
		texts, runs = append(texts, text), append(runs, w.note(b, 2, text))
	}
	ts := w.timeReads(b, "write", runs...)
	for via, call := range channels {
		ts.take("execute_step "+via, len(texts), func(size int) time.Duration {
			return w.timed(b, call, w.Registry.Lookup("execute_step"),
				fmt.Appendf(nil, `{"run_id":%q,"command":"write","params":{"text":%q}}`, w.note(b, 0, ""), texts[size]))
		})
	}
	ts.report(b, "300 B, 100 KB and 1 MB")
}
