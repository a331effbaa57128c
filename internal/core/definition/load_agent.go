package definition

import (
	"cmp"
	"strings"
)

const defaultThreshold = 6

// The values of Step.AnsweredBy. With ByRun, it depends on how the run was started.
const (
	ByRun    = ""
	ByPool   = "pool"
	ByModel  = "model"
	ByRunner = "runner"
)

// AnsweredBy returns the first agent step with that answered_by, or nil.
func (d *Definition) AnsweredBy(who string) *Step {
	for _, step := range d.Steps {
		if step.Kind == Agent && step.AnsweredBy == who {
			return step
		}
	}
	return nil
}

func (l *loader) agent(d *draft) {
	b := d.block
	d.Profile = l.profile(b)
	d.AnsweredBy = b.oneOf("answered_by", ByPool, ByModel, ByRunner)
	if d.AnsweredBy == ByPool || d.AnsweredBy == ByRunner {
		b.unused("with answered_by: "+d.AnsweredBy, "llm_timeout_seconds")
	}
	d.OutputSchema = l.schema(b, "output_schema").schema
	d.TraceSchema = l.schema(b, "trace_schema").schema
	d.EnforceTrace = b.oneOf("trace_validation_mode", "warn", "enforce") == "enforce"
	d.LLMTimeoutSeconds = b.positive("llm_timeout_seconds", maxSeconds)
	d.readExhaustion()
	if b.has("input_schema") && b.has("output_schema") {
		b.advise("output_schema", "DUAL_SCHEMA_DECLARED", "checks the same answer as input_schema; one of them is enough")
	}
	if b.oneOf("structured_output", "strict") != "" {
		l.checkStrict(b)
	}
}

func (d *draft) readExhaustion() {
	const dead = "DEAD_VALIDATION_EXHAUSTION_CONFIG"
	b := d.block.child("validation_exhaustion")
	b.expect("UNKNOWN_VALIDATION_EXHAUSTION_KEY", "threshold", "mode", "default_output")
	d.Exhaustion.Threshold = cmp.Or(b.positive("threshold", maxCount), defaultThreshold)
	if b.present() && !d.block.has("input_schema") && !d.block.has("output_schema") {
		d.block.advise("validation_exhaustion", dead, "has no effect without input_schema or output_schema")
	}
	if b.oneOf("mode", "fail", "default") != "default" {
		if b.has("default_output") {
			b.advise("default_output", dead, "has no effect without mode: default")
		}
		return
	}
	b.require("default_output")
	if d.Exhaustion.Default = b.get("default_output").json(); d.Exhaustion.Default != nil {
		for _, v := range d.OutputSchema.Validate(d.Exhaustion.Default) {
			b.refuse("default_output", codeValue, "does not fit output_schema: %s", v)
		}
	}
}

// checkTools checks the keys for a model's own tool calls, which a Definition does not keep.
func (l *loader) checkTools(b block) {
	b.positive("max_tool_calls", maxCount)
	b.positive("max_fan_out", maxCount)
	if b.positive("tool_timeout", maxSeconds) > 0 && !b.has("tools") {
		b.refuse("tool_timeout", codeMissing, "needs tools")
	}
	tools := b.list("tools")
	if len(tools) > 0 && b.has("handler") {
		b.refuse("tools", codeValue, "cannot go with handler; remove one")
	}
	if len(tools) > 0 && !b.has("input_schema") {
		b.refuse("tools", codeMissing, "needs input_schema on the step")
	}
	for _, n := range tools {
		switch server, tool, _ := strings.Cut(n.text, ":"); {
		case server == "" || tool == "":
			l.fail(n.position, codeValue, "%s has %q; write server:tool", b.path("tools"), n.text)
		case !l.servers[server]:
			l.fail(n.position, codeReference, "%s names the server %q, which is not under mcp_servers", b.path("tools"), server)
		}
	}
}
