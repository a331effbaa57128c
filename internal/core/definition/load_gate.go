package definition

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/shorten"
)

const defaultReminders = 3

func (d *draft) asksPerson() bool {
	if n := d.block.get("trust"); n != nil && slices.Contains(serviceTrusts, n.text) {
		d.block.refuse("trust", codeValue,
			"is %q, which is a service's trust; move it under services, or use auto, human_confirmed or human_reviewed", n.text)
		return false
	}
	return strings.HasPrefix(d.block.oneOf("trust", "auto", "human_confirmed", "human_reviewed"), "human_")
}

func (l *loader) gate(d *draft) {
	asks, b := d.asksPerson(), d.block.child("gate")
	if d.block.node.find("gate").value != nil && !b.present() {
		asks = true // An empty block is a gate too.
	}
	if !asks && !b.present() {
		return
	}
	b.expect("UNKNOWN_GATE_KEY", "choices", "message", "owner", "resolution_messages", "timeout_seconds",
		"on_expiry", "default_choice", "reminder_seconds", "reminder_max", "approvers", "quorum", "proceed_on", "ask", "form", "edit", "blocks")
	refuseMisspeltLimits(b)
	g := &Gate{
		Choices: d.readChoices(b),
		Message: d.readTemplate(b, "message", true),
		Owner:   b.text("owner"),
		Quorum:  cmp.Or(b.positive("quorum", maxRepeats), 1),
		Ask:     b.oneOf("ask", AskBefore, AskAfter),
		Form:    l.schema(b, "form").schema,
		Edit:    b.flag("edit"),
		Branch:  b.oneOf("blocks", "run", "branch") == "branch",
	}
	d.readApprovers(b, g)
	for _, n := range b.oneOrMore("proceed_on") {
		if b.among("proceed_on", n, g.Choices) && !slices.Contains(g.ProceedOn, n.text) {
			g.ProceedOn = append(g.ProceedOn, n.text)
		}
	}
	if len(g.Approvers) > 0 && g.Quorum > len(g.Approvers) {
		b.refuse("quorum", codeValue, "is %d, but approvers lists only %d", g.Quorum, len(g.Approvers))
	}
	g.readResolutionMessages(b.child("resolution_messages"))
	g.readExpiry(b)
	g.readReminders(b)
	g.checkForm(b)
	d.Gate = g
}

// readApprovers takes names, or else one path or expression, which may read the output under review.
func (d *draft) readApprovers(b block, g *Gate) {
	computed := func(n *node) bool {
		root, _, _ := strings.Cut(n.text, ".")
		// A person may be called item or pass.
		return strings.Contains(n.text, "{{") || root != n.text && resourcePath(n.text).root != rootUnknown
	}
	names := b.oneOrMore("approvers")
	switch i := slices.IndexFunc(names, computed); {
	case i < 0:
		g.Approvers = distinct(textsOf(names))
	case b.get("approvers").kind == listNode || strings.Contains(names[i].text, "{{") && !strings.HasPrefix(strings.TrimSpace(names[i].text), "${{"):
		b.refuse("approvers", codeValue, `is either names, or one path or expression; write it as '${{ [run.params.manager, "finance"] }}'`)
	default:
		read := len(d.reads)
		g.ApproversFrom = d.readOperand(b, "approvers")
		for i := read; i < len(d.reads); i++ {
			d.reads[i].ownOutput = true
		}
	}
}

func (g *Gate) checkForm(b block) {
	if g.Form == nil {
		return
	}
	if err := g.Form.checkFlat(); err != nil {
		b.refuse("form", codeSchema, "is no flat form: %v", err)
	} else if g.DefaultLacksValues() {
		b.refuse("default_choice", codeValue, "would go ahead without the values that the form requires; make those fields optional, with a default, or choose another")
	}
}

// checkGoAheads refuses a gate at which it is not clear what a yes is.
func (d *draft) checkGoAheads() {
	if d.Gate == nil || d.Gate.ProceedOn != nil || d.ChoiceRead {
		return
	}
	switch n := len(d.Gate.GoAheads()); {
	case n == 0:
		d.block.advise("gate", codeDeadGate, "has no choice that lets the run go on; name one in gate.proceed_on")
	case n > 1:
		d.block.refuse("gate", "GATE_GO_AHEAD_UNCLEAR", "has the choices %s, and no condition reads which is made; list those that let the run go on in gate.proceed_on",
			shorten.Marked(strings.Join(d.Gate.Choices, ", "), 300))
	}
}

// checkAsk knows by now what the step calls.
func (d *draft) checkAsk() {
	if d.Gate != nil && d.Gate.Ask != "" && !d.Performs() {
		d.block.child("gate").advise("ask", codeDeadGate, "has no effect on a step that calls nothing")
	}
	if d.AsksFirst() && d.Gate.Edit && d.Kind == Agent && d.ForEach == nil {
		d.block.child("gate").advise("edit", codeDeadGate, "has no effect before an agent's step, which has no input to correct")
	}
	if d.AsksFirst() {
		for i := range d.reads {
			d.reads[i].ownOutput = false
		}
	}
}

// refuseMisspeltLimits refuses a key that was meant to limit who decides, or what a choice releases: ignored, it would limit nothing.
func refuseMisspeltLimits(gate block) {
	limits := []string{"approvers", "quorum", "proceed_on"}
	for _, e := range gate.entries() {
		if didYouMean(e.key, limits) != "" {
			gate.only(e).allow("UNKNOWN_GATE_KEY", limits...)
		}
	}
}

func (d *draft) readChoices(b block) []string {
	if n := b.get("choices"); n != nil {
		if n.kind == listNode {
			return distinct(textsOf(b.oneOrMore("choices")))
		}
		b.advise("choices", codeDeadGate, "is ignored because it is not a list; write it as [approve, reject]")
	}
	if choices := textEnum(lookup(d.InputSchema.Raw(), []string{"properties", "choice"})); choices != nil {
		return distinct(choices)
	}
	return []string{"approve", "reject"}
}

func (g *Gate) readResolutionMessages(b block) {
	if len(b.entries()) == 0 {
		return
	}
	g.ResolutionMessages = map[string]string{}
	for _, e := range b.entries() {
		g.ResolutionMessages[e.key] = b.only(e).text(e.key)
	}
	offered := map[string]bool{}
	for _, choice := range g.Choices {
		offered[choice] = true
	}
	for _, e := range b.entries() {
		if !offered[e.key] {
			b.only(e).advise(e.key, codeDeadGate, "is for a choice that the gate does not offer%s", b.hint(e.key, g.Choices))
		}
	}
}

func (g *Gate) readExpiry(b block) {
	g.TimeoutSeconds = b.positive("timeout_seconds", maxGateSeconds)
	g.OnExpiry = b.oneOf("on_expiry", ExpirySettleDefault, ExpiryAbort)
	if g.OnExpiry == ExpirySettleDefault {
		b.require("default_choice")
		if g.DefaultChoice = b.scalar("default_choice"); g.DefaultChoice != "" {
			b.among("default_choice", b.get("default_choice"), g.Choices)
		}
	} else if b.has("default_choice") {
		b.advise("default_choice", codeDeadGate, "has no effect without on_expiry: settle_default")
	}
	if g.OnExpiry != "" && !b.has("timeout_seconds") {
		b.advise("on_expiry", codeDeadGate, "has no effect without timeout_seconds")
		g.OnExpiry, g.DefaultChoice = "", ""
	}
}

func (g *Gate) readReminders(b block) {
	most := b.positive("reminder_max", maxRepeats)
	if g.ReminderSeconds = b.positive("reminder_seconds", maxSeconds); g.ReminderSeconds == 0 {
		if most > 0 && !b.has("reminder_seconds") {
			b.advise("reminder_max", codeDeadGate, "has no effect without reminder_seconds")
		}
		return
	}
	g.ReminderMax = cmp.Or(most, defaultReminders)
	if g.TimeoutSeconds > 0 && g.ReminderSeconds >= g.TimeoutSeconds {
		b.advise("reminder_seconds", codeDeadGate, "is not less than timeout_seconds, so the gate expires before any reminder")
	}
}
