package simulation

import "slices"

// plan is what a workflow means. The generator writes its file from it, and the invariants judge by it.
type plan struct {
	steps []*step
	// workflows is set for a flow, whose steps are those of them all.
	workflows []*workflow
	// hold, if set, is asked before each run's first step.
	hold *gate
	// wide plans have over 100 calls that are ready at once.
	wide bool
	// notifies says that the project has a notifier, and runnerAgents that runners answer agent steps.
	notifies, runnerAgents bool
}

type kind string

const (
	agentStep   kind = "agent"
	bareStep    kind = "bare"
	guardStep   kind = "guard"
	readStep    kind = "read"
	writeStep   kind = "write"
	handlerStep kind = "handler"
	// runnerStep has a handler that only runners have.
	runnerStep    kind = "runner"
	finalizerStep kind = "finalizer"
	childStep     kind = "child"
	waitStep      kind = "wait"
)

// temper is how a step's service treats its calls.
type temper int

const (
	sound temper = iota
	// flaky turns half of its calls away for now, and moody for good.
	flaky
	moody
	broken
	vetoing
)

type step struct {
	name  string
	kind  kind
	needs []*step
	rule  string
	// reads is the step's condition on a gate's choice, if it has one.
	reads                    *reading
	gate                     *gate
	temper                   temper
	idempotent, allowFailure bool
	// onOutcome is the ending that a finalizer follows.
	onOutcome string
	// keys are the lines of the step's YAML that no invariant needs to understand.
	keys []string
	control
}

type reading struct {
	gate   *step
	choice string
	equal  bool
}

func (r *reading) holds(choice string) bool { return choice != "" && (choice == r.choice) == r.equal }

// menu is a gate's choices, by what they mean to the person who makes them.
type menu struct {
	// A choice in no is a refusal or a request for rework. One in neither list is no go-ahead either, but needs the quorum.
	yes, no, other []string
	// stated says that the file has to name the go-aheads.
	stated bool
}

func (m menu) choices() []string { return slices.Concat(m.yes, m.other, m.no) }

func (m menu) goesAhead(choice string) bool { return slices.Contains(m.yes, choice) }

type gate struct {
	menu
	quorum    int
	approvers []string
	// first says that the person is asked before the step's own call.
	first bool
	// fallback is the choice that the gate makes when it expires, if it makes one.
	fallback string
	// form says that a go-ahead brings a ticket.
	form bool
	keys []string
}

const gateSeconds = 30

// escalation is asked about an attempt that was lost.
var escalation = &gate{menu: menu{other: []string{"retry", "done", "fail"}}, quorum: 1}

func (g *gate) admits(c caller) bool {
	return c.has("approvals") && (g.approvers == nil || slices.Contains(g.approvers, c.name))
}

// votesFor is how many people it takes to decide on a choice. One that is not offered can only be a refusal.
func (g *gate) votesFor(choice string) int {
	if slices.Contains(g.yes, choice) || slices.Contains(g.other, choice) {
		return g.quorum
	}
	return 1
}

func (p *plan) step(name string) *step {
	if i := slices.IndexFunc(p.steps, func(s *step) bool { return s.name == name }); i >= 0 {
		return p.steps[i]
	}
	return nil
}

// terms returns the rules of a question of the given kind, about a step or about the run's start.
func (p *plan) terms(kind, stepName string) *gate {
	switch {
	case kind == "escalation":
		return escalation
	case stepName == "":
		return p.hold
	default:
		return p.step(stepName).gate
	}
}

func (s *step) calls() bool {
	return !slices.Contains([]kind{agentStep, bareStep, guardStep, childStep, waitStep}, s.kind)
}

func (s *step) safeToRepeat() bool { return s.idempotent || s.kind == readStep }

// above returns the steps that s depends on, directly or not, along paths whose later steps all pass through.
func (s *step) above(through func(*step) bool) map[*step]bool {
	found := map[*step]bool{}
	for todo := []*step{s}; len(todo) > 0; todo = todo[1:] {
		if !through(todo[0]) {
			continue
		}
		for _, need := range todo[0].needs {
			if !found[need] {
				found[need], todo = true, append(todo, need)
			}
		}
	}
	return found
}

func (s *step) ancestors() map[*step]bool { return s.above(func(*step) bool { return true }) }

// prerequisites are the steps that must have completed for s to start.
func (s *step) prerequisites() map[*step]bool {
	return s.above(func(s *step) bool { return s.rule == "all_success" || s.rule == "one_success" && len(s.needs) == 1 })
}

// blindTo reports whether some path from a gate to s passes no step that reads its choice.
func (s *step) blindTo(gated *step) bool {
	return s.above(func(s *step) bool { return s.reads == nil || s.reads.gate != gated })[gated]
}
