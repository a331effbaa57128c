package ops

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// OwnersAgent is the agent that an embedded MCP server serves: the owner, except in what is reserved for a person.
func OwnersAgent(relays bool) Caller {
	agent := Owner
	agent.Agent, agent.Relays = true, relays
	return agent
}

// InPerson returns the caller whom an agent works for. Only a person's own answer may be given as that caller.
func (c Caller) InPerson() Caller {
	c.Agent, c.Relays = false, false
	return c
}

// IsPerson reports whether the caller may do what is reserved for a person. Every such rule asks here.
func (c Caller) IsPerson() bool { return !c.Agent && c.Has(Approvals) }

// Reserve refuses a caller that is no person. deed is what it tried, such as "Changing a board's rules".
func (c Caller) Reserve(deed string) error {
	switch {
	case c.IsPerson():
		return nil
	case c.Agent:
		return fault.Forbidden("%s is reserved for a person. Ask them to make this call themselves, with `stepwell call --local`.", deed)
	default:
		return fault.Forbidden("%s is reserved for a person, and needs a token with the approvals scope. Ask one who has it.", deed).
			With(required{[]Scope{Approvals}})
	}
}

// required is the details of a refusal for want of a scope.
type required struct {
	Scopes []Scope `json:"required"`
}

// Decides reports whether the operation answers a gate or an approval.
func (s *Spec) Decides() bool { return !s.Reserved && slices.Equal(s.Scopes, []Scope{Approvals}) }

// Question returns the id of the gate or approval in the arguments of an operation that Decides.
func (o *Operation) Question(args jsonx.Raw) string {
	understood := jsonx.Must(o.decode(args).in)
	return cmp.Or(gjson.GetBytes(understood, "gate_id").Str, gjson.GetBytes(understood, "approvalId").Str)
}

// HowToDecide names the commands with which the owner of an embedded store decides.
func HowToDecide(approvalID string) string {
	// The id may be the agent's own text, and a person will paste the command into a shell.
	if strings.Trim(approvalID, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" || len(approvalID) > 64 || strings.HasPrefix(approvalID+"-", "-") {
		approvalID = "APPROVAL"
	}
	return "They decide with `stepwell approval approve " + approvalID + " --local`, or `reject` in place of `approve`; `show` lists the choices."
}

// authorize refuses a caller that the operation does not admit.
func (o *Operation) authorize(caller Caller, args jsonx.Raw) error {
	switch {
	case o.Admits(caller):
		return nil
	case caller.Agent && o.Decides():
		return fault.Forbidden("Only a person may decide, and nothing was decided. %s", HowToDecide(o.Question(args)))
	case caller.Agent:
		return caller.Reserve(o.Name)
	}
	names := make([]string, len(o.Scopes))
	for i, scope := range o.Scopes {
		names[i] = string(scope)
	}
	return fault.Forbidden("%s needs a token with the %s scope. Ask the operator for one.", o.Name, strings.Join(names, " or ")).With(required{o.Scopes})
}
