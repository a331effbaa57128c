package definition

import (
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Root is where a path starts.
type Root string

// The roots whose next key is a name: a step's, a variable's, or that of a fact about the run.
const (
	RootSteps      Root = "steps"
	RootGates      Root = "gates"
	RootErrors     Root = "errors"
	RootPrevious   Root = "previous"
	RootCallbacks  Root = "callbacks"
	RootVars       Root = "vars"
	RootRun        Root = "run"
	RootSettlement Root = settlementName
)

// The roots that are values themselves.
const (
	RootParams Root = "run.params"
	RootPass   Root = "pass"
	RootItem   Root = "item"
	RootIndex  Root = "index"
)

const (
	// rootUnknown may still be the name that a step's for_each gives its item.
	rootUnknown Root = ""
	rootContext Root = "workflow.context"
)

var (
	namedRoots = []Root{RootSteps, RootGates, RootErrors, RootPrevious, RootCallbacks, RootVars, RootRun}
	valueRoots = []Root{RootPass, RootItem, RootIndex}
)

func isRoot(name string) bool {
	return slices.Contains(namedRoots, Root(name)) || slices.Contains(valueRoots, Root(name)) || name == "context" || name == "workflow"
}

func (r Root) namesStep() bool {
	return r == RootSettlement || r != RootVars && r != RootRun && slices.Contains(namedRoots, r)
}

// Scope gives conditions, templates and input maps a task's values.
type Scope interface {
	// Tree returns what a root holds under a name, or nil. It is called only for
	// values that are read. Unless field is empty, the result need hold no other member.
	Tree(root Root, name, field string) *jsonx.Tree
	// Now returns when the task became ready.
	Now() stamp.Time
	// ItemName returns the name that the task's for_each gives its item, if any.
	ItemName() string
}

const settlementName = "$settlement"

// isReserved reports whether paths or the engine use name, so that no step can have it.
func isReserved(name string) bool {
	return name == "run" || name == "context" || strings.HasPrefix(name, "$")
}

// valuePath names one of a run's values.
type valuePath struct {
	text string
	root Root
	// step is the name that follows a root which takes one.
	step string
	keys []string
}

// conditionPath reads a path whose steps stand at the top: review.choice.
func conditionPath(text string) valuePath {
	keys := strings.Split(text, ".")
	switch {
	case hasPrefix(keys, "run", "params"):
		return valuePath{text: text, root: RootParams, keys: keys[2:]}
	case keys[0] == "run" || keys[0] == "context":
		return valuePath{text: text}
	}
	return stepPath(text, keys)
}

// resourcePath reads a path of a template or an input map: steps.review.choice.
func resourcePath(text string) valuePath { return pathOf(strings.Split(text, ".")) }

func pathOf(keys []string) valuePath {
	text := strings.Join(keys, ".")
	switch root := Root(keys[0]); {
	case hasPrefix(keys, "run", "params"):
		return valuePath{text: text, root: RootParams, keys: keys[2:]}
	case hasPrefix(keys, "workflow", "context"):
		return valuePath{text: text, root: rootContext, keys: keys[2:]}
	case hasPrefix(keys, "context", "resources") && len(keys) > 2:
		return stepPath(text, keys[2:])
	case slices.Contains(namedRoots, root) && len(keys) > 1:
		return valuePath{text: text, root: root, step: keys[1], keys: keys[2:]}
	case slices.Contains(valueRoots, root):
		return valuePath{text: text, root: root, keys: keys[1:]}
	}
	return valuePath{text: text, keys: keys}
}

func stepPath(text string, keys []string) valuePath {
	switch {
	case keys[0] != settlementName:
		return valuePath{text: text, root: RootSteps, step: keys[0], keys: keys[1:]}
	case len(keys) > 1:
		return valuePath{text: text, root: RootSettlement, step: keys[1], keys: keys[2:]}
	}
	return valuePath{text: text}
}

func hasPrefix(keys []string, prefix ...string) bool {
	return len(keys) >= len(prefix) && slices.Equal(keys[:len(prefix)], prefix)
}

// under reads p in a step whose item has the name.
func (p valuePath) under(itemName string) valuePath {
	if p.root == rootUnknown && itemName != "" && hasPrefix(p.keys, itemName) {
		p.root, p.keys = RootItem, p.keys[1:]
	}
	return p
}

func (p valuePath) field() string {
	if len(p.keys) == 0 {
		return ""
	}
	return p.keys[0]
}

// start returns the value in which p's keys are looked up, or nil.
func (p valuePath) start(s Scope) *jsonx.Tree {
	if p.root == rootUnknown || p.root == rootContext {
		return nil
	}
	return s.Tree(p.root, p.step, p.field())
}

func (p valuePath) resolve(s Scope) value {
	p = p.under(s.ItemName())
	return lookupIn(p.start(s), p.keys)
}

// contextName returns the workflow_context entry that p reads, and whether it asks for it unwrapped.
func (p valuePath) contextName() (name string, raw bool) {
	return strings.CutSuffix(strings.Join(p.keys, "."), ".raw")
}

func (p valuePath) readsChoice() bool {
	return (p.root == RootSteps || p.root == RootGates) && hasPrefix(p.keys, "choice")
}
