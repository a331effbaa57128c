package definition

import (
	"slices"
	"strings"
)

// root is where a path starts.
type root int

const (
	rootUnknown root = iota
	rootParams
	rootOutput
	rootSettlement
	rootContext
)

const settlementName = "$settlement"

// isReserved reports whether paths or the engine use name, so that no step can have it.
func isReserved(name string) bool {
	return name == "run" || name == "context" || strings.HasPrefix(name, "$")
}

// valuePath names one of a run's values.
type valuePath struct {
	text string
	root root
	// step is set for an output or a settlement.
	step string
	keys []string
}

// conditionPath reads a path whose steps stand at the top: review.choice.
func conditionPath(text string) valuePath {
	keys := strings.Split(text, ".")
	switch {
	case hasPrefix(keys, "run", "params"):
		return valuePath{text: text, root: rootParams, keys: keys[2:]}
	case keys[0] == "run" || keys[0] == "context":
		return valuePath{text: text}
	}
	return stepPath(text, keys)
}

// resourcePath reads a path of a template or an input map: context.resources.review.choice.
func resourcePath(text string) valuePath {
	keys := strings.Split(text, ".")
	switch {
	case hasPrefix(keys, "run", "params"):
		return valuePath{text: text, root: rootParams, keys: keys[2:]}
	case hasPrefix(keys, "workflow", "context"):
		return valuePath{text: text, root: rootContext, keys: keys[2:]}
	case hasPrefix(keys, "context", "resources") && len(keys) > 2:
		return stepPath(text, keys[2:])
	}
	return valuePath{text: text}
}

func stepPath(text string, keys []string) valuePath {
	switch {
	case keys[0] != settlementName:
		return valuePath{text: text, root: rootOutput, step: keys[0], keys: keys[1:]}
	case len(keys) > 1:
		return valuePath{text: text, root: rootSettlement, step: keys[1], keys: keys[2:]}
	}
	return valuePath{text: text}
}

func hasPrefix(keys []string, prefix ...string) bool {
	return len(keys) >= len(prefix) && slices.Equal(keys[:len(prefix)], prefix)
}

func (p valuePath) resolve(s Scope) value {
	switch p.root {
	case rootParams:
		return lookup(s.Params(), p.keys)
	case rootOutput:
		return lookup(s.Output(p.step), p.keys)
	case rootSettlement:
		return lookup(s.Settlement(p.step), p.keys)
	default:
		return value{}
	}
}

// contextName returns the workflow_context entry that p reads, and whether it asks for it unwrapped.
func (p valuePath) contextName() (name string, raw bool) {
	return strings.CutSuffix(strings.Join(p.keys, "."), ".raw")
}

func (p valuePath) readsChoice() bool { return p.root == rootOutput && hasPrefix(p.keys, "choice") }
