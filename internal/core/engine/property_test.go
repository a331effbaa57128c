package engine_test

import (
	"bytes"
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

// randomWorkflow makes a graph in no particular file order, and picks the steps that will fail.
// Without stoppers nothing ends a run early, so every step's fate is fixed beforehand.
func randomWorkflow(rng *rand.Rand, stoppers bool) (source string, fails map[string]bool) {
	rules := []string{"all_success", "all_failed", "all_done", "one_failed", "one_success", "none_failed"}
	fails = map[string]bool{}
	lines := []string{
		"  tidy: {description: d, execution: finalizer, handler: h, on_outcome: always}",
		"  mourn: {description: d, execution: finalizer, handler: h, on_outcome: [fail, abort]}",
	}
	for i := range 2 + rng.IntN(9) {
		name, keys := fmt.Sprint("s", i), ""
		fails[name] = rng.IntN(4) == 0
		var deps []string
		for j := range i {
			if rng.IntN(3) == 0 {
				deps = append(deps, fmt.Sprint("s", j))
			}
		}
		kind := rng.IntN(6)
		guard := kind == 0 && deps != nil
		switch {
		case guard && stoppers:
			keys = fmt.Sprintf("execution: guard, abort_unless: '%s.ok == true'", deps[0])
		case guard:
			keys = fmt.Sprintf("execution: guard, abort_unless: '$settlement.%s.failed == false'", deps[0])
		case kind <= 1:
			keys = "execution: auto"
		case kind <= 3:
			keys = fmt.Sprintf("execution: auto, handler: h, idempotent: %t, retry: {max_attempts: %d, base_delay_ms: 500}", rng.IntN(2) == 0, 1+rng.IntN(3))
		default:
			keys = "execution: agent, input_schema: {type: object, required: [ok]}, validation_exhaustion: {threshold: 2}"
		}
		if deps != nil {
			keys += ", depends_on: [" + strings.Join(deps, ", ") + "]"
		}
		if !guard && deps != nil {
			keys += ", trigger_rule: " + rules[rng.IntN(len(rules))]
		}
		if !guard && rng.IntN(4) == 0 {
			keys += ", trust: human_confirmed, gate: {timeout_seconds: 600, on_expiry: settle_default, default_choice: approve}"
		}
		if rng.IntN(8) == 0 {
			keys += ", when: run.params.never"
		}
		lines = append(lines, fmt.Sprintf("  %s: {description: d, %s}", name, keys))
	}
	rng.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	return "id: w\nname: w\nversion: 1\nsteps:\n" + strings.Join(lines, "\n"), fails
}

// game plays one run, and checks after every turn what must always hold.
type game struct {
	*testing.T
	def          *definition.Definition
	live, folded *engine.State
	fails        map[string]bool
	stoppers     bool
}

func (*game) Load(engine.Value) (jsonx.Raw, error)    { return nil, fault.NotFound("no value is large") }
func (*game) Redact(raw jsonx.Raw) (jsonx.Raw, error) { return raw, nil }

func (*game) Remember(_ string, load func() *jsonx.Tree) *jsonx.Tree { return load() }

func (*game) Token() string { return uuid.NewString() }

func (g *game) turn(after time.Duration) *engine.Turn {
	return engine.NewTurn(g.def, g.live, max(g.live.UpdatedAt, 1e12).Add(after), engine.Actor{Name: "ann"}, g)
}

func (g *game) do(after time.Duration, command func(*engine.Turn)) {
	before, turn := jsonx.Must(g.live), g.turn(after)
	command(turn)
	if turn.Err() != nil || len(turn.Events) == 0 || !bytes.Equal(before, jsonx.Must(g.live)) {
		g.Fatalf("a turn failed (%v), did nothing, or changed the state that it started from: %s", turn.Err(), before)
	}
	// The fold starts from a checkpoint each time.
	entry, checkpoint := new(engine.Entry), new(engine.State)
	err := jsonx.Unmarshal(jsonx.Must(turn.Entry), entry)
	if err == nil {
		err = jsonx.Unmarshal(jsonx.Must(g.folded), checkpoint)
	}
	if err == nil {
		g.folded, err = engine.Apply(g.def, checkpoint, entry)
	}
	if g.live = turn.State; err != nil || !bytes.Equal(jsonx.Must(g.folded), jsonx.Must(g.live)) {
		g.Fatalf("the fold differs (%v):\n%s\n%s", err, jsonx.Must(g.folded), jsonx.Must(g.live))
	}
	if turn.WaitingFor() == engine.ForOperator {
		g.Fatalf("the run waits for nobody: %s", jsonx.Must(g.live))
	}
	if gate := g.live.Gate(); slices.ContainsFunc(g.live.Open, func(q *engine.Question) bool { return q.Kind == engine.KindGate && q != gate }) {
		g.Fatal("two gates are open")
	}
}

// moves lists all that an agent, a person, a worker or the clock could do next.
func (g *game) moves() (moves []func()) {
	add := func(after time.Duration, command func(*engine.Turn)) {
		moves = append(moves, func() { g.do(after, command) })
	}
	for _, step := range g.turn(0).EligibleSteps() {
		answer := jsonx.Raw(`{"ok":true}`)
		if g.fails[step.Name] {
			answer = jsonx.Raw(`{}`)
		}
		if step.Kind != definition.Agent {
			g.Fatalf("the engine left %s undone", step.Name)
		}
		add(0, func(t *engine.Turn) { _ = t.Execute(t.State.Task(step), engine.Answer{Params: answer}) })
	}
	for _, step := range g.turn(time.Second).Claimable() {
		if g.live.Outlook(g.def).Work == 0 {
			g.Fatalf("%s can be claimed, but the run is not due", step.Name)
		}
		add(time.Second, func(t *engine.Turn) { t.Claim(step, "w", false) })
	}
	for _, step := range g.def.Steps {
		claim := g.live.Of(step).Claim
		if claim == nil {
			continue
		}
		result := engine.Result{Output: jsonx.Raw(`{"ok":true}`)}
		if g.fails[step.Name] {
			result = engine.Result{Err: fault.Unavailable("down").Retry(0)}
		}
		add(0, func(t *engine.Turn) { t.Report(t.State.Task(step), claim.ID, result) })
		if step.Kind != definition.Finalizer {
			add(time.Hour, (*engine.Turn).Tick)
		} else if slices.ContainsFunc(g.live.Steps, func(st *engine.Step) bool { return st != nil && st.Claim != nil && st.Claim != claim }) {
			g.Fatalf("finalizer %s runs beside another step", step.Name)
		}
	}
	for _, q := range g.live.Open {
		choices := q.Terms(g.def).Choices
		if !g.stoppers {
			choices = choices[:1]
		}
		for _, choice := range choices {
			add(0, func(t *engine.Turn) { _ = t.Vote(engine.Ballot{Question: q.ID, Choice: choice, By: "ann"}) })
		}
		if run, ok := engine.RunOf(q.ID); !ok || run != g.live.ID {
			g.Fatalf("question %s leads to run %s", q.ID, run)
		}
	}
	return moves
}

// play returns how the run and each of its steps ended.
func (g *game) play(rng *rand.Rand) string {
	g.live = engine.New(engine.RunID(uuid.New()), g.def)
	g.folded = g.live
	g.do(0, func(t *engine.Turn) { t.Start(&engine.Started{Params: t.Keep(jsonx.Raw(`{"ok":true}`))}, nil, nil) })
	for moves := g.moves(); moves != nil; moves = g.moves() {
		if g.stoppers && g.live.End == nil && rng.IntN(40) == 0 {
			g.do(0, func(t *engine.Turn) { t.Cancel("enough") })
		} else {
			moves[rng.IntN(len(moves))]()
		}
	}
	if g.live.End == nil || g.live.Outlook(g.def) != (engine.Outlook{}) {
		g.Fatalf("nothing can move, but the run is not over: %s", jsonx.Must(g.live))
	}
	ending := string(g.live.Phase())
	for _, step := range g.def.Steps {
		status := g.live.Of(step).Status
		if owed := step.Kind != definition.Finalizer || slices.Contains(g.live.End.Finalizers, step.Name); status.Settled() != owed {
			g.Fatalf("%s is %q at the end", step.Name, status)
		}
		ending += fmt.Sprintf(" %s=%s", step.Name, status)
	}
	return ending
}

func TestRandomRuns(t *testing.T) {
	for seed := range uint64(200) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng, stoppers := rand.New(rand.NewPCG(seed, 1)), seed%2 == 1
			source, fails := randomWorkflow(rng, stoppers)
			t.Log(source)
			def, diagnostics := definition.Load("w.yaml", []byte(source), nil)
			if def == nil {
				t.Fatal(diagnostics.Errors())
			}
			g := &game{T: t, def: def, fails: fails, stoppers: stoppers}
			first := g.play(rng)
			for range 3 {
				if ending := g.play(rng); ending != first && !stoppers {
					t.Fatalf("the ending depends on the order:\n%s\n%s", first, ending)
				}
			}
		})
	}
}
