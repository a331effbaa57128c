package definition

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

const defaultConcurrency = 10

func (d *draft) readRepeat() {
	b := d.block.child("repeat")
	if !b.present() {
		return
	}
	b.allow(codeKey, "from", "when", "max", "delay_seconds", "on_max")
	b.require("max")
	r := &Repeat{
		From: cmp.Or(b.text("from"), d.Name), Max: b.positive("max", MaxPasses),
		DelaySeconds: int(b.whole("delay_seconds", 0, maxSeconds)), ContinueOnMax: b.oneOf("on_max", "fail", "continue") == "continue",
	}
	if r.From == d.Name && d.Gate == nil && !b.has("delay_seconds") {
		r.DelaySeconds = 1
	}
	read := len(d.reads)
	r.When = d.readConditions("repeat.when", b.oneOrMore("when"))
	for i := read; i < len(d.reads); i++ {
		d.reads[i].ownOutput = true
	}
	switch {
	case d.Gate == nil:
		b.require("when")
	case !b.has("when") && !slices.ContainsFunc(d.Gate.Choices, d.Gate.SendsBack):
		b.refuse("when", codeMissing, "is required, because the gate has no choice that asks for rework; or add request_changes to its choices")
	}
	d.Repeat = r
}

func (d *draft) readForEach() {
	b := d.block.child("for_each")
	if !b.present() {
		return
	}
	b.allow(codeKey, "in", "as", "batch", "concurrency", "tolerate")
	b.require("in")
	f := &ForEach{
		In: d.readOperand(b, "in"), As: b.text("as"), Batch: b.positive("batch", MaxItems),
		Concurrency: cmp.Or(b.positive("concurrency", maxConcurrency), defaultConcurrency),
	}
	if f.In != nil && f.In.parsed().fixed != nil && b.get("in").kind != listNode {
		b.refuse("in", codeValue, "must be a list, an expression, or a path such as steps.<name>.<field>, not %s", f.In)
	}
	if f.As == string(RootItem) {
		f.As = ""
	}
	if f.As != "" && (strings.ContainsFunc(f.As, func(r rune) bool { return !isWordRune(r) }) || isDigits(f.As[:1]) || isRoot(f.As)) {
		b.refuse("as", codeValue, "must be a name of letters, digits and _ that no root has, not %q", f.As)
	}
	if n := b.get("tolerate"); n != nil && n.kind == textNode {
		number, isPercent := strings.CutSuffix(n.text, "%")
		percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if !isPercent || err != nil || !(percent >= 0 && percent <= 100) {
			b.refuse("tolerate", codeValue, "must be a count, or a percentage such as 10%%, not %q", n.text)
		}
		f.Tolerate, f.Percent = int(math.Round(percent*100)), true
	} else {
		f.Tolerate = int(b.whole("tolerate", 0, MaxItems))
	}
	d.ForEach = f
}
