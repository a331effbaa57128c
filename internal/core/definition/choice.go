package definition

import (
	"slices"
	"strings"
	"unicode"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Class is what the words of a choice say.
type Class int

// A workflow names its own choices, so most are classed by their first word.
const (
	Neutral Class = iota
	Approves
	Refuses
	Reworks
)

var (
	approving = []string{"approve", "approved", "yes", "accept", "accepted", "confirm", "ok", "lgtm"}
	refusing  = []string{
		"reject", "rejected", "no", "nope", "not", "false", "don", "dont", "never", "deny", "denied", "decline", "declined", "refuse", "disapprove", "veto",
		"cancel", "abort", "stop", "halt", "hold", "block", "fail", "discard", "drop", "dismiss", "abandon", "skip", "defer", "postpone",
	}
	revising = []string{"changes", "revise", "rework", "redo", "rewrite", "edit", "amend", "needs", "back"}
)

// ClassOf classes a choice, in any letter case.
func ClassOf(choice string) Class {
	words := strings.FieldsFunc(strings.ToLower(choice), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	words = append(words, "", "")
	switch first, second := words[0], words[1]; {
	case slices.Contains(approving, first):
		return Approves
	case slices.Contains(refusing, first), first == "do" && second == "not", first == "turn" && second == "down":
		return Refuses
	case slices.Contains(revising, first), first == "send" && second == "back",
		first == "request" && slices.Contains([]string{"changes", "change", "revision", "info"}, second):
		return Reworks
	default:
		return Neutral
	}
}

// GoAheads returns the choices that release what follows the gate.
func (g *Gate) GoAheads() []string {
	if g.goAheads != nil {
		return g.goAheads
	}
	if g.ProceedOn != nil {
		return g.ProceedOn
	}
	of := func(class Class) []string {
		return slices.DeleteFunc(slices.Clone(g.Choices), func(choice string) bool { return ClassOf(choice) != class })
	}
	if approvals := of(Approves); len(approvals) > 0 {
		return approvals
	}
	return of(Neutral)
}

// Proceeds reports whether choice is a go-ahead.
func (g *Gate) Proceeds(choice string) bool { return slices.Contains(g.GoAheads(), choice) }

// Objects reports whether choice is a refusal or a request for rework, which one person can make for all.
func (g *Gate) Objects(choice string) bool {
	class := ClassOf(choice)
	return (class == Refuses || class == Reworks) && !g.Proceeds(choice)
}

// SendsBack reports whether choice asks for rework.
func (g *Gate) SendsBack(choice string) bool {
	return ClassOf(choice) == Reworks && !g.Proceeds(choice)
}

// Spelling returns choice as the gate offers it, whatever its letter case, or else unchanged.
func (g *Gate) Spelling(choice string) string {
	if i := slices.IndexFunc(g.Choices, func(c string) bool { return strings.EqualFold(c, choice) }); i >= 0 && !slices.Contains(g.Choices, choice) {
		return g.Choices[i]
	}
	return choice
}

// AsksFirst reports whether the step's gate opens before the step is performed.
func (s *Step) AsksFirst() bool {
	switch {
	case s.Gate == nil || !s.Performs():
		return false
	case s.Gate.Ask == "":
		return s.Writes()
	default:
		return s.Gate.Ask == AskBefore
	}
}

// Selection is what a gate's choice means for the steps after it.
type Selection struct {
	// Allowed steps read the choice and pass. They may still be held back by something else.
	Allowed, Skipped []string
	// Barred steps have a precondition or an abort_unless that the choice fails.
	Barred []string
}

// Selects tells what answering the gate with choice does, as far as that alone decides it.
func (d *Definition) Selects(gate *Step, choice string) (sel Selection) {
	stopped := d.Stops(gate, choice)
	for i, s := range d.Steps {
		selected, skipped := judgeChoice(s.When, (*Condition).When, gate, choice)
		required, unmet := judgeChoice(s.Preconditions, (*Condition).Precondition, gate, choice)
		_, aborts := judgeChoice(s.AbortUnless, (*Condition).Precondition, gate, choice)
		_, isStopped := slices.BinarySearch(stopped, i)
		switch {
		case skipped || isStopped:
			sel.Skipped = append(sel.Skipped, s.Name)
		case unmet || aborts:
			sel.Barred = append(sel.Barred, s.Name)
		case selected || required:
			sel.Allowed = append(sel.Allowed, s.Name)
		}
	}
	return sel
}

// Stops returns the places, ascending, of the steps that must not run after choice: those
// that some path from the gate reaches without passing a condition that reads the choice.
// A precondition that the choice fails can never come true, so it lets nothing pass.
func (d *Definition) Stops(gate *Step, choice string) (stopped []int) {
	if gate.Gate.Proceeds(choice) {
		return nil
	}
	seen := make([]bool, len(d.Steps))
	for todo := slices.Clone(gate.Feeds); len(todo) > 0; todo = todo[1:] {
		s := d.Steps[todo[0]]
		if seen[s.Index] {
			continue
		}
		seen[s.Index] = true
		if _, unmet := judgeChoice(s.Preconditions, (*Condition).Precondition, gate, choice); unmet || !s.ReadsChoiceOf(gate) {
			stopped, todo = append(stopped, s.Index), append(todo, s.Feeds...)
		}
	}
	slices.Sort(stopped)
	return stopped
}

// ReadsChoiceOf reports whether a condition of the step reads the gate's choice.
func (s *Step) ReadsChoiceOf(gate *Step) bool {
	return slices.ContainsFunc(slices.Concat(s.When, s.Preconditions, s.AbortUnless), func(c *Condition) bool { return c.readsChoiceOf(gate) })
}

func (c *Condition) readsChoiceOf(gate *Step) bool {
	return slices.ContainsFunc(c.paths(), func(p valuePath) bool { return p.step == gate.Name && p.readsChoice() })
}

// judgeChoice decides those of the conditions that read the gate's choice. One that needs more than the choice has not failed yet.
func judgeChoice(conditions []*Condition, decide func(*Condition, Scope) Result, gate *Step, choice string) (read, failed bool) {
	for _, c := range conditions {
		if c.readsChoiceOf(gate) {
			s := &chosen{gate: gate.Name, choice: choice}
			r := decide(c, s)
			read, failed = true, failed || !r.Passed && r.Err == nil && !s.lacked
		}
	}
	return read, failed
}

// chosen is a Scope that holds only a gate's choice.
type chosen struct {
	gate, choice string
	// lacked says that something else was asked for.
	lacked bool
}

func (c *chosen) Tree(root Root, name, field string) *jsonx.Tree {
	if name == c.gate && (valuePath{root: root, keys: []string{field}}).readsChoice() {
		return jsonx.NewTree(jsonx.Set(nil, field, jsonx.Must(c.choice)))
	}
	c.lacked = true
	return nil
}

func (c *chosen) Now() stamp.Time {
	c.lacked = true
	return 0
}

func (*chosen) ItemName() string { return "" }
