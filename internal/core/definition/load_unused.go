package definition

import (
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/shorten"
)

const (
	codeNoEffect   = "KEY_NO_EFFECT"
	noModelTools   = "because a model is given no tools; call the server from an auto step, with the mcp adapter"
	fixedOperation = "is not a template; with the http adapter, write it as request.path, and otherwise pass the value in input_map"
)

// unused warns of each of the keys that the block has.
func (b block) unused(why string, keys ...string) {
	for _, key := range keys {
		if b.has(key) {
			b.advise(key, codeNoEffect, "has no effect %s", why)
		}
	}
}

// checkUnused warns of the keys that are accepted on a step, and change nothing about it.
func (d *draft) checkUnused(written block) {
	b := d.block
	for _, key := range written.keys() {
		// retry has a warning of its own.
		if slices.Contains(stepKeys()[key].inert, d.Kind) && key != "retry" {
			written.unused("with execution: "+string(d.Kind), key)
		}
	}
	b.unused(noModelTools, "tools", "tool_timeout", "max_tool_calls", "max_fan_out")
	b.unused("on a run, because every answer is checked against the schema afterwards", "structured_output")
	if len(d.dependencies) == 0 {
		b.unused("without depends_on", "trigger_rule")
	}
	if !b.has("trace_schema") {
		b.unused("without trace_schema", "trace_validation_mode")
	}
	if d.Kind != Auto && d.Kind != Finalizer {
		return
	}
	if d.Service == "" {
		b.unused("without uses_service", "service_method", "operation")
	} else {
		b.unused("beside uses_service", "handler")
	}
	if !d.Calls() && d.ForEach == nil {
		b.unused("without uses_service or handler", "input_map")
	}
	if !d.Calls() {
		b.unused("without uses_service or handler", "config", "timeout_seconds", "retry", "idempotent")
	}
	if d.Gate == nil {
		b.unused("on an auto step without a gate", "prompt")
	}
}

// checkPlainText finds expressions in the keys that are not templates, where they would be passed on as written.
func (d *draft) checkPlainText() {
	b := d.block
	if hasExpression(d.Operation) {
		b.refuse("operation", codeValue, "%s", fixedOperation)
	}
	for _, key := range []string{"description", "abort_message", "config"} {
		if n := b.get(key); n != nil && holdsPath(n) {
			b.advise(key, "NOT_A_TEMPLATE", "is not a template, so its {{ … }} is never filled in")
		}
	}
}

func holdsPath(n *node) bool {
	return len(pathsIn(n.text).expressions) > 0 || slices.ContainsFunc(n.items, holdsPath) ||
		slices.ContainsFunc(n.entries, func(e entry) bool { return holdsPath(e.value) })
}

// checkBraces refuses an expression that is not closed, or has a brace inside.
func checkBraces(b block, key string, t *Template) {
	rest := t.expand(func(*expression) string { return "" })
	for _, after := range strings.Split(rest, "{{")[1:] {
		if resourcePath(strings.TrimSpace(after)).root != rootUnknown {
			b.refuse(key, codeValue, "has an expression that does not end with }}, or holds a brace: {{%s", shorten.Marked(after, 60))
		}
	}
}
