package copilot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/ops"
)

var (
	// closedToolsets are the copilot's own, and those that handle secrets and tokens.
	closedToolsets = []string{toolset, "secrets", "tokens", "endpoints"}
	// closedOperations wait, or reply with a link that is itself a credential.
	closedOperations = []string{"wait_for_run", "download_artifact", "put_artifact"}
)

// secretArgument is the one argument of the open operations that holds credentials.
const secretArgument = "responseEndpoint"

// openTo reports whether the model may read from or propose op for the caller. The step
// protocol's writes are left out: they belong to the agent that drives a run, and may commit in parts.
func openTo(caller ops.Caller, op *ops.Operation) bool {
	return op.Admits(caller) && op.NoTool == "" && (!op.Writes() || op.TakesKey() && !op.Step) &&
		!slices.Contains(closedToolsets, op.Toolset) && !slices.Contains(closedOperations, op.Name)
}

// offered finds an operation that is open to the caller, and is a write or a read as asked.
func (s *Service) offered(caller ops.Caller, name string, write bool) (*ops.Operation, error) {
	op := s.registry.Lookup(name)
	switch {
	case op == nil || !openTo(caller, op):
		return nil, fault.Forbidden("The copilot has no operation %.60q for this token.", name)
	case op.Writes() && !write:
		return nil, fault.Invalid("%s changes something, so it can only be proposed as an action.", op.Name)
	case !op.Writes() && write:
		return nil, fault.Invalid("%s changes nothing, so it is a read and not an action.", op.Name)
	}
	return op, nil
}

// menu lists, one to a line, the writes or the reads that are open to the caller.
func (s *Service) menu(caller ops.Caller, write bool) string {
	var text strings.Builder
	for _, op := range s.registry.All() {
		if op.Writes() != write || !openTo(caller, op) {
			continue
		}
		var names []string
		for _, arg := range op.Arguments() {
			switch {
			case arg.Name == ops.KeyArgument, arg.Name == secretArgument:
			case arg.Required:
				names = append(names, arg.Name)
			default:
				names = append(names, arg.Name+"?")
			}
		}
		fmt.Fprintf(&text, "%s(%s): %s\n", op.Name, strings.Join(names, ", "), op.Description)
	}
	return text.String()
}

// check refuses an action whose arguments do not fit its operation, or carry credentials.
func check(op *ops.Operation, a *Action) error {
	understood, err := op.Check(a.keyed())
	if err != nil {
		return fault.Invalid("%s Its schema: %s", fault.As(err).Message, op.InputSchema())
	}
	if len(gjson.GetBytes(understood, "@dig:"+secretArgument).Array()) > 0 {
		return fault.Invalid("An action cannot have a %s, which holds credentials.", secretArgument)
	}
	return nil
}

// within returns value, or if it is over the limit, an object with its start as text.
func within(value jsonx.Raw, limit int) jsonx.Raw {
	if len(value) <= limit {
		return value
	}
	return jsonx.Must(struct {
		Truncated bool   `json:"truncated"`
		Start     string `json:"start"`
	}{true, shorten.Bytes(string(value), limit)})
}
