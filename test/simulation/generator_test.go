package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

var (
	usualMenu = menu{yes: []string{"approve"}, no: []string{"reject"}}
	menus     = []menu{
		usualMenu, usualMenu,
		{yes: []string{"ship"}, no: []string{"revise", "reject"}},
		{yes: []string{"post"}, no: []string{"cancel"}},
		{yes: []string{"accept"}, no: []string{"decline"}},
		{yes: []string{"yes"}, no: []string{"no"}},
		{yes: []string{"APPROVE"}, no: []string{"REJECT"}},
		{yes: []string{"approve"}, no: []string{"request_changes"}},
		{yes: []string{"approve"}, other: []string{"escalate"}, no: []string{"reject"}},
		{yes: []string{"east", "west"}, other: []string{"north"}, no: []string{"hold"}, stated: true},
		{yes: []string{"approve", "skip"}, no: []string{"reject"}, stated: true},
	}
	rules = []string{"all_success", "all_failed", "all_done", "one_failed", "one_success", "none_failed"}
)

// generator makes one plan.
type generator struct {
	*rand.Rand
	plan
	size int
	// guarded plans are dense with gates, and with steps that wait for them.
	guarded bool
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// seldom is true about n times in a plan of any size, so that a long run is as likely to get far as a short one.
func (g *generator) seldom(n int) bool { return g.IntN(max(g.size, 8)) < n }

// randomPlan makes a plan of up to 200 steps. Most are short, since a short one reaches each corner more cheaply.
func randomPlan(rng *rand.Rand) *plan {
	g := &generator{Rand: rng}
	switch n := g.IntN(100); {
	case n < 80:
		g.size, g.guarded = 2+g.IntN(7), n < 35
	case n < 96:
		g.size = 9 + g.IntN(22)
	case n < 99:
		g.size = 31 + g.IntN(168)
	default:
		g.size, g.wide = 120+g.IntN(79), true
	}
	g.notifies, g.runnerAgents = g.oneIn(3), g.oneIn(5)
	if !g.wide && g.oneIn(10) {
		g.hold = &gate{menu: menu{yes: []string{"approve"}, no: []string{"reject", "request_changes"}}}
		g.limit(g.hold)
	}
	for i := range g.size {
		s := &step{name: fmt.Sprint("s", i), kind: writeStep, rule: "all_success"}
		if !g.wide || i >= g.size-10 {
			g.shape(s)
		}
		g.steps = append(g.steps, s)
	}
	for i := range g.IntN(3) {
		g.steps = append(g.steps, &step{
			name: fmt.Sprint("f", i), kind: finalizerStep, temper: pick(rng, sound, sound, broken),
			onOutcome: pick(rng, "always", "complete", "fail", "abort", "completed_with_failed_steps"),
		})
	}
	return &g.plan
}

func (g *generator) shape(s *step) {
	// Dependencies are mostly near, which makes long paths that fork and join.
	n := pick(g.Rand, 0, 1, 1, 1, 1, 2, 2, 3)
	if g.guarded {
		n = max(n, 1)
	}
	for ; n > 0 && len(g.steps) > 0; n-- {
		if need := g.steps[len(g.steps)-1-g.IntN(min(len(g.steps), pick(g.Rand, 1, 3, 3, 200)))]; !slices.Contains(s.needs, need) {
			s.needs = append(s.needs, need)
		}
	}
	s.kind = pick(g.Rand, agentStep, agentStep, bareStep, bareStep, readStep, writeStep, writeStep, writeStep, handlerStep, runnerStep)
	if s.needs != nil {
		g.order(s)
	}
	if s.kind == guardStep {
		return
	}
	s.allowFailure = g.oneIn(4)
	switch {
	case s.kind == agentStep:
		s.keys = append(s.keys, "input_schema: {type: object, required: [mark]}",
			pick(g.Rand, "", "validation_exhaustion: {threshold: 1}", "validation_exhaustion: {threshold: 1, mode: default, default_output: {mark: none}}"))
	case s.calls():
		if s.idempotent = g.oneIn(3); g.seldom(3) {
			s.temper = pick(g.Rand, flaky, flaky, moody, moody, moody, broken, vetoing)
		}
		if s.needs != nil && s.needs[0].kind != agentStep && g.oneIn(2) {
			s.keys = append(s.keys, "input_map: {note: context.resources."+s.needs[0].name+".note}")
		}
		s.keys = append(s.keys, pick(g.Rand, "", "retry: {max_attempts: 3, backoff: exponential, base_delay_ms: 2000}"))
	}
	if g.seldom(2) || g.oneIn(20) || s.kind == bareStep && g.seldom(4) || g.guarded && s.needs == nil {
		s.gate = g.gateOn(s, pick(g.Rand, menus...))
	}
}

// order gives a step its trigger rule and its condition.
func (g *generator) order(s *step) {
	if need := pick(g.Rand, s.needs...); need.gate != nil && g.IntN(5) < 2 {
		s.reads = &reading{gate: need, choice: pick(g.Rand, need.gate.choices()...), equal: !g.oneIn(4)}
	}
	switch {
	case g.seldom(1) && g.oneIn(2):
		if s.kind = guardStep; s.reads == nil {
			s.keys = append(s.keys, "abort_unless: '$settlement."+s.needs[0].name+".validation_rejections == 0'")
		}
		return
	case g.seldom(2):
		s.rule = pick(g.Rand, rules...)
	case g.oneIn(3):
		s.rule = pick(g.Rand, "all_done", "one_success", "none_failed")
	}
	if s.reads == nil && g.seldom(1) {
		s.keys = append(s.keys, "when: "+s.needs[0].name+".ok")
	}
}

func (g *generator) gateOn(s *step, m menu) *gate {
	t := &gate{menu: m, first: s.kind == writeStep || s.kind == childStep}
	// A gate block is a gate, with or without trust.
	s.keys = append(s.keys, pick(g.Rand, "trust: human_confirmed", "trust: human_reviewed", ""))
	t.keys = append(t.keys, "message: Decide")
	if !slices.Equal(t.choices(), usualMenu.choices()) {
		t.keys = append(t.keys, "choices: "+list(t.choices()))
	}
	if t.stated || g.oneIn(6) {
		t.keys = append(t.keys, "proceed_on: "+list(t.yes))
	}
	if (s.calls() || s.kind == childStep) && g.oneIn(3) {
		t.first = g.oneIn(2)
		t.keys = append(t.keys, "ask: "+map[bool]string{true: "before", false: "after"}[t.first])
	}
	if g.limit(t); t.approvers != nil {
		t.keys = append(t.keys, "approvers: "+list(t.approvers))
	}
	t.keys = append(t.keys, fmt.Sprint("quorum: ", t.quorum))
	timeout := fmt.Sprint("timeout_seconds: ", gateSeconds)
	switch g.IntN(10) {
	case 0:
		t.keys = append(t.keys, timeout, "reminder_seconds: 10")
	case 1:
		t.keys = append(t.keys, timeout, "on_expiry: abort")
	case 2, 3:
		t.fallback = pick(g.Rand, t.choices()...)
		t.keys = append(t.keys, timeout, "on_expiry: settle_default", "default_choice: "+t.fallback)
	}
	return t
}

// limit says who decides, and how many of them.
func (g *generator) limit(t *gate) {
	if t.quorum = pick(g.Rand, 1, 1, 1, 2, 2, 3); t.quorum < 3 && g.oneIn(3) {
		t.approvers = []string{"approver", "driver"}
	}
}

func list(words []string) string { return "[" + strings.Join(words, ", ") + "]" }

var kindKeys = map[kind][]string{
	agentStep:     {"execution: agent"},
	bareStep:      {"execution: auto"},
	guardStep:     {"execution: guard"},
	readStep:      {"execution: auto", "uses_service: shop", "service_method: fetch"},
	writeStep:     {"execution: auto", "uses_service: shop", "service_method: create"},
	handlerStep:   {"execution: auto", "handler: near"},
	runnerStep:    {"execution: auto", "handler: " + runnersHandler},
	finalizerStep: {"execution: finalizer", "handler: near"},
	childStep:     {"execution: workflow"},
	waitStep:      {"execution: wait"},
}

// sources writes the plan's workflow files. Callers start the first.
func (p *plan) sources() (files []string) {
	if !p.isFlow() {
		return []string{sourceOf("w", "", p.steps)}
	}
	for _, f := range p.workflows {
		files = append(files, f.source())
	}
	return files
}

func sourceOf(id, keys string, steps []*step) string {
	var b strings.Builder
	fmt.Fprintf(&b, "id: %s\nname: W\nversion: 1\nsecrets: [%s]\nservices: {shop: {adapter: shop}}\n%ssteps:\n", id, secretName, keys)
	for _, s := range steps {
		fmt.Fprintf(&b, "  %s: {%s}\n", s.name, strings.Join(s.allKeys(), ", "))
	}
	return b.String()
}

func (s *step) allKeys() []string {
	keys := slices.Concat([]string{fmt.Sprint("description: D", s.revision)}, kindKeys[s.kind], s.keys)
	add := func(wanted bool, key string) {
		if wanted {
			keys = append(keys, key)
		}
	}
	var needs []string
	for _, need := range s.needs {
		needs = append(needs, need.name)
	}
	add(needs != nil, "depends_on: "+list(needs))
	add(needs != nil && s.rule != "all_success", "trigger_rule: "+s.rule)
	add(s.onOutcome != "", "on_outcome: "+s.onOutcome)
	add(s.idempotent, "idempotent: true")
	add(s.allowFailure, "allow_failure: true")
	if r := s.reads; r != nil {
		condition := fmt.Sprintf("%s.choice %s %s", r.gate.name, map[bool]string{true: "==", false: "!="}[r.equal], r.choice)
		add(s.kind == guardStep, "abort_unless: "+condition)
		add(s.kind != guardStep, "when: "+condition)
	}
	if s.gate != nil {
		keys = append(keys, "gate: {"+strings.Join(s.gate.keys, ", ")+"}")
	}
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" })
}

// projectFile names the plan's services. Nothing dials them: the process stands in for the network.
func (p *plan) projectFile() string {
	text := "adapters: {shop: {use: http, config: {base_url: 'https://shop.invalid'}}}\n" +
		"handlers: {near: {url: 'https://near.invalid', secret: '${secret:" + secretName + "}'}}\n"
	if p.notifies {
		text += "notifiers: {pager: {use: webhook, config: {url: 'https://pager.invalid'}}}\n"
	}
	return text
}
