package definition

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/shorten"
)

// pathUse is a path as read by one key of a step.
type pathUse struct {
	valuePath
	at  position
	key string
	// ownOutput says that the step has its own output by then.
	ownOutput bool
	// optional says that the reader provides for a missing value.
	optional bool
	need     need
}

// need says how much depends on a path's having a value.
type need int

const (
	// byChance is a prompt, a plain condition or a plain leaf: without the value it leaves a gap.
	byChance need = iota
	// byNeed is a setting's path or a leaf's template: without the value its step fails.
	byNeed
	// byFormula also fails, and may read only what is sure to have run.
	byFormula
)

type conditionUse struct {
	*Condition
	at  position
	key string
}

func (d *draft) readConditions(key string, items []*node) []*Condition {
	var conditions []*Condition
	b := d.block
	for _, n := range items {
		c, err := parseCondition(n.text)
		if err == nil && c.formula != nil {
			d.readFormula(b.path(key), n, c.formula)
			conditions = append(conditions, c)
			continue
		}
		problem := ""
		if err != nil {
			problem = err.Error()
		} else {
			problem = d.conditionProblem(key, c)
		}
		if problem != "" {
			b.fail(n.position, codeCondition, "%s %q: %s", b.path(key), shorten.Marked(n.text, 200), problem)
			continue
		}
		conditions = append(conditions, c)
		if !strings.HasSuffix(key, "when") && (c.path.root == RootParams || c.path.root == rootUnknown) {
			b.warn(n.position, codePath, "%s reads %s, which never has a value here; start the path with a step's name", b.path(key), c.path.text)
			continue
		}
		d.reads = append(d.reads, pathUse{valuePath: c.path, at: n.position, key: b.path(key), optional: c.asksForNull()})
		d.conditions = append(d.conditions, conditionUse{c, n.position, b.path(key)})
	}
	return conditions
}

func (d *draft) conditionProblem(key string, c *Condition) string {
	p := c.path
	switch {
	case key == "preconditions" && c.op == "":
		return "a precondition needs a comparison, such as == true"
	case strings.HasSuffix(key, "when") && p.root == rootUnknown:
		return "start the path with a step's name, $settlement or run.params"
	case key == "repeat.when":
	case key == "when" && p.root == RootSteps && !d.direct[p.step] && isRoot(p.step):
		return "a plain condition starts with a step's name; to read " + p.step + ", write an expression in ${{ … }}"
	case (p.root == RootSettlement || key == "when" && p.root == RootSteps) && !d.direct[p.step]:
		return p.step + " is not in depends_on" + d.block.hint(p.step, d.DependsOn)
	case p.root == RootSettlement && hasPrefix(p.keys, "failed") && c.op == "==" && c.literal.Type == gjson.True &&
		(d.Rule == AllSuccess || d.Rule == NoneFailed):
		return "under trigger_rule " + string(d.Rule) + " a failed dependency skips the step first; use all_done or one_failed"
	}
	return ""
}

// expressionPlace finds an expression's line in a block of text (|), and otherwise gives the text's own.
func expressionPlace(n *node, linesBefore int) position {
	if !n.lineByLine {
		return n.position
	}
	return position{line: n.line + 1 + linesBefore}
}

// checkTemplate parses a template, checks its filters, and hands each expression to visit.
func checkTemplate(b block, key string, visit func(expression, position)) *Template {
	n := b.typed(key, textNode)
	if n == nil || n.text == "" {
		return nil
	}
	t := parseTemplate(n.text)
	if len(t.expressions) > maxExpressions {
		b.refuse(key, codeLimit, "has more than %d expressions", maxExpressions)
		return nil
	}
	lines, counted := 0, 0
	for _, e := range t.expressions {
		lines, counted = lines+strings.Count(n.text[counted:e.start], "\n"), e.start
		at := expressionPlace(n, lines)
		checkFilters(b, key, at, e.calls)
		visit(e, at)
	}
	checkBraces(b, key, t)
	return t
}

func checkFilters(b block, key string, at position, calls []filterCall) {
	if len(calls) > maxFilters {
		b.fail(at, codeLimit, "%s has an expression with more than %d filters", b.path(key), maxFilters)
		return
	}
	given := anyShape
	for _, call := range calls {
		f, known := filters()[call.name]
		if !known {
			b.warn(at, codeFilter, "%s uses the unknown filter %q%s", b.path(key), call.name, b.hint(call.name, filterNames()))
			return
		}
		if err := call.checkArgs(); err != nil {
			b.warn(at, "FILTER_MISUSED", "%s: %v", b.path(key), err)
		}
		if given != anyShape && f.takes != anyShape && f.takes != given {
			b.warn(at, "FILTER_MISUSED", "%s: the filter %s needs %s, but the one before it gives %s", b.path(key), call.name, f.takes, given)
		}
		given = f.gives
	}
}

func (d *draft) readTemplate(b block, key string, ownOutput bool) *Template {
	return checkTemplate(b, key, func(e expression, at position) {
		d.reads = append(d.reads, pathUse{valuePath: e.path.under(d.itemName()), at: at, key: b.path(key), ownOutput: ownOutput, optional: e.hasDefault()})
	})
}

// readInstructions notes the paths in a step's instructions, where other braces are text.
func (d *draft) readInstructions() {
	for _, e := range d.InstructionsTemplate().expressions {
		n := d.block.get("instructions")
		d.reads = append(d.reads, pathUse{
			valuePath: e.path.under(d.itemName()), at: expressionPlace(n, strings.Count(n.text[:e.start], "\n")), key: d.block.path("instructions"),
			ownOutput: d.Gate != nil, optional: e.hasDefault(),
		})
	}
}

// readComputed checks a leaf that is a formula or a template.
func (d *draft) readComputed(b block, key string, l *leaf) {
	if l.formula != nil {
		d.readFormula(b.path(key), b.get(key), l.formula)
		return
	}
	read := len(d.reads)
	d.readTemplate(b, key, false)
	for i := read; i < len(d.reads); i++ {
		d.reads[i].need = byNeed
	}
	if strings.Contains(b.text(key), formulaOpen) {
		b.advise(key, "NOT_AN_EXPRESSION", "is a template, so the $ before its {{ stays in the text; an expression has to be the whole value")
	}
}

// itemName may be asked before for_each is read.
func (d *draft) itemName() string {
	if as := d.block.node.find("for_each").value.find("as").value; as != nil {
		return as.text
	}
	return ""
}

func readDisplay(b block) *Template {
	return checkTemplate(b, "display", func(e expression, at position) {
		if p := e.path; p.root == RootParams || p.root == rootContext || strings.HasPrefix(p.text, "context.resources.") {
			b.warn(at, codePath, "%s reads %s, but sees only the step's own output; write a field's name alone", b.path("display"), p.text)
		}
	})
}

func (d *draft) readInputMap() *InputMap { return d.readMap("input_map") }

func (d *draft) readMap(key string) *InputMap {
	b := d.block.child(key)
	if !b.present() {
		return nil
	}
	if d.checkInputs(b, 1) > maxInputEntries {
		d.block.refuse(key, codeLimit, "has more than %d keys", maxInputEntries)
	}
	return &InputMap{raw: b.node.json()}
}

// checkInputs returns the number of keys, nested ones included.
func (d *draft) checkInputs(all block, depth int) int {
	count := len(all.entries())
	for _, e := range all.entries() {
		b, n := all.only(e), e.value
		switch {
		case strings.HasPrefix(e.key, "$"):
			b.refuse(e.key, codeValue, "is not allowed: the only $ key is $literal, alone under a name, as in name: {$literal: 1}")
		case n.kind == textNode && strings.TrimSpace(n.text) != "":
			if l := parseLeaf(n.text); l.computed() {
				d.readComputed(b, e.key, l)
			} else {
				d.readInputPath(b.path(e.key), n)
			}
		case len(n.entries) == 0:
			b.refuse(e.key, codeValue, "must be a path, a template, an expression or a map with keys; write a fixed value as {$literal: %s}", shorten.Marked(string(n.json()), 80))
		case len(n.entries) == 1 && n.entries[0].key == literalKey:
			if holdsPath(n) {
				b.advise(e.key, "NOT_A_TEMPLATE", "is not a template, so its {{ … }} is never filled in")
			}
		case depth > maxInputDepth:
			b.refuse(e.key, codeLimit, "is nested more than %d maps deep", maxInputDepth)
		default:
			count += d.checkInputs(b.child(e.key), depth+1)
		}
	}
	return count
}

func (d *draft) readInputPath(key string, n *node) {
	p := resourcePath(n.text).under(d.itemName())
	if p.root == rootUnknown || p.root == rootContext {
		d.block.warn(n.position, codePath, "%s is %q, which is not a path from a root such as run.params or steps.<name>; "+
			"write fixed text as {$literal: text}", key, shorten.Marked(n.text, 80))
		return
	}
	d.reads = append(d.reads, pathUse{valuePath: p, at: n.position, key: key})
}
