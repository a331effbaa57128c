package approvals

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
)

// meaning returns the resolution that a choice amounts to. Only a go-ahead is an approval.
func (c *card) meaning(choice string) string {
	switch {
	case c.Kind == engine.KindEscalation && (choice == engine.ChoiceRetry || choice == engine.ChoiceDone), c.terms().Proceeds(choice):
		return Approved
	case definition.ClassOf(choice) == definition.Reworks:
		return ChangesRequested
	default:
		return Rejected
	}
}

// yes returns the choice that a plain approval makes, if there is no doubt which.
func (c *card) yes() (choice string, ok bool) {
	switch terms := c.terms(); {
	case c.Kind == engine.KindEscalation:
		return engine.ChoiceRetry, true
	case terms.Proceeds(terms.Spelling(engine.ChoiceApprove)):
		return terms.Spelling(engine.ChoiceApprove), true
	case len(terms.GoAheads()) == 1:
		return terms.GoAheads()[0], true
	default:
		return "", false
	}
}

func (c *card) options() []Option {
	choices := c.terms().Choices
	options := make([]Option, len(choices))
	for i, choice := range choices {
		options[i] = Option{ID: choice, Effect: c.effect(choice)}
	}
	return options
}

var escalationEffects = map[string]string{
	engine.ChoiceRetry: "The step is tried again, which may repeat its effect.",
	engine.ChoiceDone:  "The step counts as done, with an empty output.",
	engine.ChoiceFail:  "The step fails.",
}

// effect says what the engine does with a choice, offered or not.
func (c *card) effect(choice string) string {
	const cancels = "The run is cancelled."
	switch {
	case c.request != nil:
		return "The decision is recorded, and moves no run."
	case c.Kind == engine.KindHold && choice == engine.ChoiceApprove:
		return "The run starts."
	case c.Kind == engine.KindHold, !slices.Contains(c.terms().Choices, choice):
		return cancels
	case c.Kind == engine.KindEscalation:
		return escalationEffects[choice]
	}
	var own string
	proceeds := c.terms().Proceeds(choice)
	if terms := c.terms(); terms.Quorum > 1 && !proceeds && !terms.Objects(choice) {
		own = fmt.Sprintf("It is only a vote until %d people make it. ", terms.Quorum)
	}
	if c.Before && proceeds {
		own += "The step is performed. "
	} else if c.Before {
		own += "The step is not performed. "
	}
	switch {
	case c.run.Def.Step(c.Step).ChoiceRead:
		return own + c.selection(choice)
	case proceeds:
		return own + "The run goes on."
	default:
		return own + cancels
	}
}

const (
	// Explaining a choice looks at every step, so a gate with more choices than this goes without.
	mostExplained = 20
	mostNamed     = 5
)

// selection names the steps whose conditions read a gate's choice.
func (c *card) selection(choice string) string {
	if len(c.terms().Choices) > mostExplained {
		return "The run goes on with the steps that this choice selects."
	}
	sel := c.run.Def.Selects(c.run.Def.Step(c.Step), choice)
	return "The run goes on." + naming("This lets it run", sel.Allowed) + naming("It skips", sel.Skipped) + naming("It cannot get past", sel.Barred)
}

func naming(opening string, steps []string) string {
	switch n := len(steps); {
	case n == 0:
		return ""
	case n > mostNamed:
		return fmt.Sprintf(" %s %s and %d more.", opening, strings.Join(steps[:mostNamed], ", "), n-mostNamed)
	}
	return fmt.Sprintf(" %s %s.", opening, strings.Join(steps, ", "))
}

func (c *card) ifIgnored() string {
	switch terms := c.terms(); {
	case c.ExpiresAt == 0:
		return "It stays pending."
	case terms.OnExpiry == definition.ExpirySettleDefault:
		return "At " + c.ExpiresAt.String() + " it is answered " + terms.DefaultChoice + ". " + c.effect(terms.DefaultChoice)
	case terms.OnExpiry == definition.ExpiryAbort:
		return "At " + c.ExpiresAt.String() + " the run is cancelled."
	default:
		return "It stays pending, and at " + c.ExpiresAt.String() + " an alert is raised."
	}
}
