package definition

import (
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/shorten"
)

func allowWaitKeys(table map[string]keyUse) {
	for name := range strings.FieldsSeq("wait description execution depends_on when preconditions trigger_rule trust gate allow_failure repeat input_schema") {
		use := table[name]
		use.effective = append(slices.Clip(use.effective), Waits)
		table[name] = use
	}
}

func (d *draft) readWait() {
	d.block.require("wait")
	b := d.block.child("wait")
	b.allow(codeKey, "seconds", "until", "event", "key", "callback", "timeout_seconds", "on_timeout")
	w := &Wait{
		Seconds: readFormed(d, b, "seconds", WaitLength), Until: readFormed(d, b, "until", WaitEnd),
		Key: readFormed(d, b, "key", EventKey), Callback: b.flag("callback"), Payload: d.InputSchema,
		Timeout: readFormed(d, b, "timeout_seconds", WaitLength), ContinueOnTimeout: b.oneOf("on_timeout", "fail", "continue") == "continue",
	}
	d.Wait, d.InputSchema = w, nil
	switch n := b.get("event"); {
	case n == nil:
	case readsEventName(n):
		w.Event = d.readOperand(b, "event")
	case slices.ContainsFunc(n.items, readsEventName) || hasExpression(string(n.json())):
		b.refuse("event", codeValue, "takes fixed names, or one path or expression that gives the name or the whole list")
	default:
		w.Events = checkForm(b, "event", EventNames)
	}

	ends := slices.DeleteFunc([]bool{b.has("seconds"), b.has("until"), b.has("event"), w.Callback}, func(set bool) bool { return !set })
	switch {
	case !b.present():
	case len(ends) != 1:
		d.block.refuse("wait", codeValue, "needs exactly one of seconds, until, event and callback: true; to limit a wait, use timeout_seconds")
	case b.has("key") && !b.has("event"):
		b.refuse("key", codeValue, "needs event")
	case w.IsTimer():
		d.block.unused("on a timer, which has no payload", "input_schema")
	}
	if !b.has("timeout_seconds") {
		b.unused("for a year, without timeout_seconds", "on_timeout")
	}
}

// readsEventName leaves names such as item.created and run.finished to events.
func readsEventName(n *node) bool {
	root := resourcePath(n.text).root
	return strings.Contains(n.text, "${{") || slices.Contains([]Root{RootParams, RootSteps, RootPrevious, RootGates, RootVars}, root)
}

// readFormed is readOperand for a key whose value, if it is written out, must have a form.
func readFormed[T any](d *draft, b block, key string, form Form[T]) *Operand {
	switch n := b.get(key); {
	case n == nil, strings.Contains(n.text, "${{"), resourcePath(n.text).root != rootUnknown:
	case hasExpression(n.text):
		b.refuse(key, codeValue, "is not a template; write a path, or an expression such as '${{ \"order-\" + run.params.id }}'")
	default:
		checkForm(b, key, form)
	}
	return d.readOperand(b, key)
}

func checkForm[T any](b block, key string, form Form[T]) T {
	raw := b.get(key).json()
	v, ok := form.Read(raw)
	if !ok {
		b.refuse(key, codeValue, "must be %s, not %s", form.Wanted, shorten.Marked(string(raw), 80))
	}
	return v
}

// checkHandedOut warns of a callback whose address no step reads.
func (l *loader) checkHandedOut() {
	handedOut := map[string]bool{}
	for _, d := range l.drafts {
		for _, use := range d.reads {
			if use.root == RootCallbacks {
				handedOut[use.step] = true
			}
		}
	}
	for _, d := range l.drafts {
		if d.Wait != nil && d.Wait.Callback && !handedOut[d.Name] {
			d.block.advise("wait", "CALLBACK_NOT_HANDED_OUT", "waits for a call to an address that nobody is given; put callbacks.%s in an earlier step's input_map", d.Name)
		}
	}
}

// callbackProblem says why d cannot read a callback's address there, or nothing.
func (r references) callbackProblem(d *draft, use pathUse) string {
	switch wait := r.stepNamed(use.step); {
	case !d.Calls() || !d.under(use, "input_map", "request"):
		return "a callback's address is a credential, which only the input of a call may hold"
	case wait == nil:
		return "there is no such step" + r.stepHint(use)
	case wait.Wait == nil || !wait.Wait.Callback:
		return "that step does not have wait: {callback: true}"
	case len(use.keys) > 0:
		return "an address is text, and has no fields"
	case r.follows(r.places[d.Name], r.places[wait.Name]) || d.Kind == Finalizer:
		return "that wait is over before this step starts"
	default:
		return ""
	}
}
