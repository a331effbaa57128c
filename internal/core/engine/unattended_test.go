package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const term = time.Minute

// begin starts a run of the source.
func begin(t *testing.T, source string, started engine.Started) *game {
	def, diagnostics := definition.Load("w.yaml", []byte(source), nil)
	if def == nil {
		t.Fatal(diagnostics.Errors())
	}
	g := &game{T: t, def: def, live: engine.New(engine.RunID(uuid.New()), def)}
	g.folded = g.live
	g.do(0, func(t *engine.Turn) {
		started.Params = t.Keep(jsonx.Raw(`{"ok":true}`))
		t.Start(&started, nil, nil)
	})
	return g
}

// randomResult is any way in which an attempt can end.
func randomResult(rng *rand.Rand, task *definition.Step) engine.Result {
	results := []engine.Result{
		{Output: jsonx.Raw(`{"ok":true}`)}, {Output: jsonx.Raw(`{"ok":true}`)}, {Output: jsonx.Raw(`{}`)},
		{Err: fault.Unavailable("down").Retry(0)}, {Err: fault.Unavailable("slow").Coded(engine.CodeTimeout)},
		{Later: time.Minute}, {Pause: &engine.Pause{Reason: "credit"}},
	}
	r := results[rng.IntN(len(results))]
	if task.Kind == definition.Agent {
		r.Usage = []engine.Usage{{Model: "m", TotalTokens: 10, Calls: 1}}
	}
	return r
}

func (g *game) report(task *definition.Step, r engine.Result) {
	before, was := g.live, g.live.Of(task)
	g.do(0, func(t *engine.Turn) { t.Report(t.State.Task(task), was.Claim.ID, r) })
	now, late := g.live.Of(task), g.turn(0)
	switch {
	case late.Report(late.State.Task(task), was.Claim.ID, r) || len(late.Events) > 0:
		g.Fatalf("a second report on %s counted", task.Name)
	case task.Kind == engine.ErrandKind && (g.live.Phase() != before.Phase() || (g.live.Pause == nil) != (before.Pause == nil)):
		g.Fatalf("%s changed how the run stands", task.Name)
	case r.Later > 0 && !now.Status.Settled() && (len(now.Attempts) != len(was.Attempts) || now.SpentMs != was.SpentMs):
		g.Fatalf("waiting cost %s an attempt or time", task.Name)
	case (r.Later > 0 || r.Pause != nil) && slices.ContainsFunc(late.Claimable(), func(s engine.Task) bool { return s.Name == task.Name }):
		g.Fatalf("%s was put off, and is taken again at once", task.Name)
	case now.Refusals > was.Refusals && !now.Status.Settled() && late.Feedback(late.State.Task(task)) == nil:
		g.Fatalf("%s was refused without feedback", task.Name)
	}
}

// unattendedMoves lists what a worker, a runner, a person or the clock could do next. No caller answers.
func (g *game) unattendedMoves(rng *rand.Rand) (moves []func()) {
	add := func(after time.Duration, command func(*engine.Turn)) {
		moves = append(moves, func() { g.do(after, command) })
	}
	// The worker looks only when the run says that it is due.
	if due := g.live.Outlook(g.def).Work; due != 0 {
		after := max(due.Sub(g.live.UpdatedAt), 0)
		add(after, func(t *engine.Turn) {
			t.Tick()
			for _, task := range t.Claimable() {
				if task.Kind == definition.Agent && t.State.Start.Answerer == engine.ByRunner || rng.IntN(3) == 0 {
					t.Block(task, &engine.Block{Requirement: engine.Requirement{Kind: engine.NeedsHandler}, Expected: true})
				} else {
					t.Claim(task, "w", false)
				}
			}
		})
	}
	for _, offer := range g.live.Offers(g.def) {
		add(0, func(t *engine.Turn) { t.Lease(offer.Task, "r", term) })
	}
	for task := range g.live.Tasks(g.def) {
		if claim := g.live.Of(task.Step).Claim; claim != nil {
			report := func() { g.report(task.Step, randomResult(rng, task.Step)) }
			moves = append(moves, report, report, report)
			add(max(claim.Until.Sub(g.live.UpdatedAt), 0), (*engine.Turn).Tick)
		}
	}
	for _, q := range g.live.Open {
		choices := q.Terms(g.def).Choices
		add(0, func(t *engine.Turn) {
			_ = t.Vote(engine.Ballot{Question: q.ID, Choice: choices[rng.IntN(len(choices))], By: "ann"})
		})
	}
	if g.live.Pause != nil {
		add(0, func(t *engine.Turn) { _ = t.Resume() })
	}
	return moves
}

func (g *game) checkUnattended() {
	s := g.live
	if limit := s.Start.Budget.MaxTokens; limit > 0 && engine.TotalUsage(s.Usage).TotalTokens >= limit && s.End == nil {
		g.Fatal("the run goes on past its budget")
	}
	if s.End != nil && !s.Outlook(g.def).Busy && slices.ContainsFunc(s.End.Finalizers, func(name string) bool { return !s.Of(g.def.Step(name)).Status.Settled() }) {
		g.Fatal("a finalizer is held up")
	}
	for task := range s.Tasks(g.def) {
		if e, attempts := s.Errand(task.Step), s.Of(task.Step).Attempts; e != nil && (e.Reminder > 2 || len(attempts) > 11 ||
			e.Once && slices.ContainsFunc(attempts, func(a engine.Attempt) bool { return a.Status == engine.AttemptLost }) && s.Of(task.Step).Status != engine.Failed) {
			g.Fatalf("%s is made too often: %s", task.Name, jsonx.Must(s.Of(task.Step)))
		}
	}
}

func TestRandomUnattendedRuns(t *testing.T) {
	for seed := range uint64(200) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 2))
			source, _ := randomWorkflow(rng, true)
			source = strings.ReplaceAll(source, "gate: {", "gate: {reminder_seconds: 100, reminder_max: 2, ")
			t.Log(source)
			g := begin(t, source, engine.Started{
				Answerer: []engine.Answerer{engine.ByModel, engine.ByRunner}[seed%2], Budget: engine.Budget{MaxTokens: int64(seed % 3 * 20)},
				Notices:   []engine.Errand{{Kind: "notice"}},
				FollowUps: []engine.Errand{{Kind: "reply", Once: true}, {Kind: "chain", OnSuccess: true}},
			})
			for moves := g.unattendedMoves(rng); moves != nil; moves = g.unattendedMoves(rng) {
				if g.live.End == nil && rng.IntN(100) == 0 {
					g.do(0, func(t *engine.Turn) { t.Cancel("enough") })
				} else {
					moves[rng.IntN(len(moves))]()
				}
				g.checkUnattended()
			}
			owed := map[string]int{}
			for task := range g.live.Tasks(g.def) {
				if task.Kind != definition.Finalizer && !g.live.Of(task.Step).Status.Settled() {
					t.Fatalf("nothing can move, but %s is open: %s", task.Name, jsonx.Must(g.live))
				}
				if e := g.live.Errand(task.Step); e != nil && e.Reminder == 0 {
					owed[e.Kind]++
				}
			}
			if owed["reply"] != 1 || (owed["chain"] == 1) != g.live.End.Succeeded() || owed["notice"] != len(g.live.Closed) {
				t.Fatalf("a %s run with %d questions owed %v", g.live.Phase(), len(g.live.Closed), owed)
			}
		})
	}
}
