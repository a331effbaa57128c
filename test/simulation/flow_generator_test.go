package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

const (
	// A short time often runs out in the storm. A long one outlasts it, and a rest too.
	shortSeconds, longSeconds = 40, 3 * 3600
	// wideList is more items than one commit has records.
	wideList = 110
)

var reworkMenu = menu{yes: []string{"approve"}, no: []string{"request_changes", "reject"}}

// randomFlow makes up to three workflows out of sequences, forks and loops, which may hold each other.
func randomFlow(rng *rand.Rand) *plan {
	g := &generator{Rand: rng}
	g.notifies, g.runnerAgents, g.wide = g.oneIn(5), g.oneIn(6), g.oneIn(60)
	if !g.wide && g.oneIn(12) {
		g.hold = &gate{menu: menu{yes: []string{"approve"}, no: []string{"reject"}}}
		g.limit(g.hold)
	}
	for _, id := range []string{"w", "child", "grandchild"}[:pick(rng, 1, 1, 2, 2, 2, 3)] {
		g.workflows = append(g.workflows, &workflow{id: id})
	}
	for i, f := range g.workflows {
		b := &builder{generator: g, f: f, below: g.workflows[i+1:], room: 1 + g.IntN(2)}
		if i == 0 {
			b.room = 2 + g.IntN(6-len(g.workflows))
		}
		b.build()
	}
	return &g.plan
}

// builder makes one workflow. Its methods take the steps that a part comes after, and return those that end it.
type builder struct {
	*generator
	f     *workflow
	below []*workflow
	// room is about how many more steps there are to be, and depth how many loops are open.
	room, depth int
}

func (b *builder) build() {
	var last []*step
	if b.wide && b.f.id == "w" {
		last = b.wideStep()
	}
	for b.room > 0 {
		last = b.part(last)
	}
	if len(b.below) > 0 && !slices.ContainsFunc(b.f.steps, func(s *step) bool { return s.child == b.below[0] }) {
		b.work(childStep, last)
	}
	for _, s := range b.f.steps {
		b.connect(s)
	}
	if b.oneIn(2) {
		b.add(finalizerStep, nil).onOutcome = pick(b.Rand, "always", "always", "complete", "fail", "abort")
	}
	if b.oneIn(3) {
		b.f.limit, b.f.onFull = 1+b.IntN(2), pick(b.Rand, "queue", "queue", "queue", "skip", "cancel_previous")
	}
	if b.oneIn(8) {
		b.f.timeout = pick(b.Rand, 3*shortSeconds, longSeconds)
	}
}

func (b *builder) add(k kind, after []*step) *step {
	s := &step{name: fmt.Sprint("s", len(b.steps)), kind: k, needs: after, rule: "all_success", control: control{in: b.f}}
	if slices.ContainsFunc(after, func(need *step) bool { return need.oddPasses }) {
		s.rule = "none_failed"
	}
	b.room--
	b.steps, b.f.steps = append(b.steps, s), append(b.f.steps, s)
	return s
}

func (b *builder) part(after []*step) []*step {
	switch n := b.IntN(10); {
	case n < 2 && b.room > 1:
		return slices.Concat(b.part(after), b.part(after))
	case n < 5 && b.depth < 2:
		return b.repeat(after)
	default:
		return []*step{b.single(after)}
	}
}

func (b *builder) single(after []*step) *step {
	switch n := b.IntN(12); {
	case n < 2:
		s := b.add(bareStep, after)
		b.ask(s, pick(b.Rand, menus...))
		return s
	case n < 5:
		return b.pause(after)
	case n < 7:
		return b.work(agentStep, after)
	case n < 9 && len(b.below) > 0:
		return b.work(childStep, after)
	default:
		return b.work(b.callKind(), after)
	}
}

func (b *builder) callKind() kind {
	return pick(b.Rand, readStep, writeStep, writeStep, handlerStep, runnerStep)
}

func (b *builder) work(k kind, after []*step) *step {
	s := b.add(k, after)
	switch k {
	case agentStep:
		s.keys = append(s.keys, "input_schema: {type: object, required: [mark]}", pick(b.Rand, "", "answered_by: pool"))
	case childStep:
		s.child, s.attempts = pick(b.Rand, b.below[0], pick(b.Rand, b.below...)), pick(b.Rand, 1, 1, 2)
		s.keys = append(s.keys, "workflow: "+s.child.id)
		if s.attempts > 1 {
			s.keys = append(s.keys, fmt.Sprintf("retry: {max_attempts: %d, base_delay_ms: 2000}", s.attempts))
		}
	default:
		s.idempotent, s.temper = b.oneIn(3), pick(b.Rand, sound, sound, sound, sound, flaky, moody)
		if s.temper == flaky {
			s.keys = append(s.keys, "retry: {max_attempts: 3, backoff: exponential, base_delay_ms: 2000}")
		} else if b.oneIn(40) {
			s.temper = vetoing
		}
	}
	if !s.calls() && b.oneIn(8) {
		s.keys = append(s.keys, fmt.Sprint("timeout_seconds: ", pick(b.Rand, 2*shortSeconds, longSeconds)))
	}
	if b.oneIn(2) {
		s.list = &forEach{size: pick(b.Rand, 0, 1, 2, 2, 3, 3, 4), concurrency: 1 + b.IntN(3), tolerated: pick(b.Rand, 0, 0, 1)}
	}
	if b.oneIn(6) {
		b.ask(s, usualMenu)
	}
	return s
}

func (b *builder) wideStep() []*step {
	s := b.add(pick(b.Rand, writeStep, handlerStep), nil)
	s.list = &forEach{size: wideList, concurrency: wideList, tolerated: wideList}
	return []*step{s}
}

func (b *builder) ask(s *step, m menu) {
	s.gate = b.gateOn(s, m)
	if b.oneIn(2) {
		s.gate.keys = append(s.gate.keys, "blocks: branch")
	}
	if s.gate.form = b.oneIn(2); s.gate.form {
		s.gate.keys = append(s.gate.keys, "form: {type: object, properties: {ticket: {type: string}}}")
	}
}

func (b *builder) pause(after []*step) *step {
	w := &wait{kind: pick(b.Rand, timer, byRun, byRun, byKey, byKey, callback, callback), seconds: pick(b.Rand, shortSeconds, longSeconds, longSeconds)}
	var giver *step
	if w.kind == callback {
		giver = b.add(pick(b.Rand, writeStep, handlerStep, runnerStep), after)
		after = []*step{giver}
	}
	s := b.add(waitStep, after)
	if s.wait = w; giver != nil {
		giver.handsOut = s
	}
	keys := map[waitKind]string{byRun: "event: " + s.name, byKey: "event: " + s.name + ", key: run.params.env", callback: "callback: true"}[w.kind]
	switch {
	case w.kind == timer:
		keys = fmt.Sprint("seconds: ", w.seconds)
	case w.kind != callback && b.oneIn(2):
		w.seconds = 0
	default:
		keys += fmt.Sprintf(", timeout_seconds: %d, on_timeout: %s", w.seconds, pick(b.Rand, "fail", "continue"))
	}
	s.keys = append(s.keys, "wait: {"+keys+"}")
	return s
}

// repeat makes a poll, or a body that a call or a person sends back.
func (b *builder) repeat(after []*step) []*step {
	first, l := len(b.f.steps), &loop{max: 2 + b.IntN(2)}
	if b.depth++; !b.oneIn(4) {
		// The body starts with one step, or with a loop that does.
		if b.depth < 2 && b.oneIn(4) {
			after = b.repeat(after)
		} else {
			after = []*step{b.single(after)}
		}
		if s := after[0]; s.loops == nil && s.gate == nil && s.wait == nil && b.oneIn(6) {
			s.oddPasses = true
		}
		if b.room > 0 && b.oneIn(2) {
			after = b.part(after)
		}
	}
	b.depth--
	keys := fmt.Sprint("max: ", l.max)
	if len(b.f.steps) > first && b.oneIn(2) {
		l.closer = b.add(bareStep, after)
		b.ask(l.closer, reworkMenu)
	} else {
		l.closer, l.goesOn = b.add(b.callKind(), after), b.oneIn(2)
		keys += ", when: " + expression("steps.%s.again ?? false", l.closer.name)
	}
	if l.goesOn {
		keys += ", on_max: continue"
	}
	if l.body = slices.Clone(b.f.steps[first:]); len(l.body) > 1 {
		keys += ", from: " + l.body[0].name + pick(b.Rand, "", "", ", delay_seconds: 5")
	}
	for _, s := range l.body {
		s.loops = append(s.loops, l)
	}
	l.closer.loop, l.closer.keys = l, append(l.closer.keys, "repeat: {"+keys+"}")
	return []*step{l.closer}
}

func expression(format string, args ...any) string {
	return "'${{ " + fmt.Sprintf(format, args...) + " }}'"
}

// connect has each call say which task it is, and repeat the marks of what it comes after.
func (b *builder) connect(s *step) {
	input := []string{"env: run.params.env"}
	if s.loops != nil {
		input = append(input, "pass: "+expression("pass"))
	}
	if s.oddPasses {
		s.keys = append(s.keys, "when: "+expression("pass %% 2 == 1"))
	}
	if l := s.list; l != nil {
		input = append(input, "index: "+expression("index"), "item: "+expression("item"))
		s.keys = append(s.keys, fmt.Sprintf("for_each: {in: %s, concurrency: %d, tolerate: %d}",
			expression("map(filter(0..%d, # > 0), # * 10)", l.size), l.concurrency, l.tolerated))
	}
	for _, need := range s.needs {
		if path := need.markPath(); path != "" {
			input = append(input, need.name+": "+expression(`steps.%s.%s ?? ""`, need.name, path))
		}
		if need.gate != nil && need.gate.form {
			input = append(input, need.name+"_ticket: "+expression(`gates.%s.values.ticket ?? ""`, need.name))
		}
	}
	if s.handsOut != nil {
		input = append(input, "address: callbacks."+s.handsOut.name)
	}
	if s.calls() || s.kind == childStep {
		s.keys = append(s.keys, "input_map: {"+strings.Join(input, ", ")+"}")
	}
}

// markPath is where a step's output has its mark, if it has one.
func (s *step) markPath() string {
	switch {
	case s.list != nil, s.kind == bareStep, s.wait != nil && s.wait.kind == timer:
		return ""
	case s.wait != nil:
		return "payload.mark"
	default:
		return "mark"
	}
}

func (f *workflow) source() string {
	keys := "output: {mark: run.id}\n"
	if f.limit > 0 {
		keys += fmt.Sprintf("concurrency: {key: run.params.env, limit: %d, on_full: %s}\n", f.limit, f.onFull)
	}
	if f.timeout > 0 {
		keys += fmt.Sprintln("timeout_seconds:", f.timeout)
	}
	return sourceOf(f.id, keys, f.steps)
}
