package definition

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
)

// draft is a step with what later checks need to know of its source.
type draft struct {
	*Step
	block        block
	dependencies []*node
	direct       map[string]bool
	// reads are the paths that the step reads, and conditions its conditions.
	reads      []pathUse
	conditions []conditionUse
}

// keyUse lists the kinds of step on which a key has an effect, and those that accept it to no effect.
type keyUse struct{ effective, inert []Kind }

var stepKeys = sync.OnceValue(func() map[string]keyUse {
	table := map[string]keyUse{}
	for names, use := range map[string]keyUse{
		"description execution": {effective: []Kind{Auto, Agent, Guard, Finalizer}},
		"depends_on when":       {effective: []Kind{Auto, Agent, Guard}},
		"trigger_rule trust gate allow_failure repeat for_each": {effective: []Kind{Auto, Agent}},
		"preconditions input_schema":                            {[]Kind{Auto, Agent}, []Kind{Finalizer}},
		"prompt instructions display":                           {[]Kind{Auto, Agent}, []Kind{Guard, Finalizer}},
		"uses_service service_method operation":                 {[]Kind{Auto, Finalizer}, []Kind{Agent}},
		"idempotent":                                            {effective: []Kind{Auto}},
		"retry":                                                 {[]Kind{Auto}, []Kind{Agent, Guard}},
		"handler":                                               {[]Kind{Auto, Finalizer}, []Kind{Agent}},
		"config":                                                {[]Kind{Auto, Finalizer}, []Kind{Agent, Guard}},
		"timeout_seconds":                                       {effective: []Kind{Auto, Agent, Finalizer}},
		"max_tool_calls max_fan_out":                            {[]Kind{Agent}, []Kind{Auto, Guard, Finalizer}},
		"abort_unless abort_message":                            {effective: []Kind{Guard}},
		"input_map request":                                     {effective: []Kind{Auto, Finalizer}},
		"on_outcome":                                            {effective: []Kind{Finalizer}},

		"agent_profile output_schema validation_exhaustion trace_schema trace_validation_mode": {effective: []Kind{Agent}},
		"structured_output llm_timeout_seconds tools tool_timeout answered_by":                 {effective: []Kind{Agent}},
	} {
		for name := range strings.FieldsSeq(names) {
			table[name] = use
		}
	}
	for name := range strings.FieldsSeq("workflow " + childKeys) {
		table[name] = keyUse{append(slices.Clip(table[name].effective), Child), table[name].inert}
	}
	allowWaitKeys(table)
	return table
})

func (l *loader) step(e entry, written block) *draft {
	l.checkName(e.position, "the step name", e.key)
	if isReserved(e.key) {
		l.fail(e.position, codeValue, "the step name %q is reserved, as are run, context and names that start with $; choose another", e.key)
	}
	written.require("description", "execution")
	kind := Kind(written.oneOf("execution", string(Auto), string(Agent), string(Guard), string(Finalizer), string(Waits), string(Child)))
	b := effectiveKeys(written, kind)
	d := &draft{block: b, dependencies: b.list("depends_on"), direct: map[string]bool{}}
	rule := b.oneOf("trigger_rule", string(AllSuccess), string(AllFailed), string(AllDone),
		string(OneFailed), string(OneSuccess), string(NoneFailed))
	d.Step = &Step{
		Name:         e.key,
		Description:  b.text("description"),
		Kind:         kind,
		DependsOn:    distinct(textsOf(d.dependencies)),
		Rule:         cmp.Or(Rule(rule), AllSuccess),
		Instructions: b.text("instructions"),
		AbortMessage: b.text("abort_message"),
		AllowFailure: b.flag("allow_failure"),
		InputSchema:  l.schema(b, "input_schema").schema,
	}
	for _, name := range d.DependsOn {
		d.direct[name] = true
	}
	d.When = d.readConditions("when", b.oneOrMore("when"))
	d.Preconditions = d.readConditions("preconditions", b.list("preconditions"))
	d.AbortUnless = d.readConditions("abort_unless", b.oneOrMore("abort_unless"))
	l.gate(d)
	d.Prompt = d.readTemplate(b, "prompt", d.Gate != nil)
	d.Display = readDisplay(b)
	d.readRepeat()
	d.readForEach()
	d.readInstructions()
	l.call(d)
	d.readRequest()
	d.checkAsk()

	switch kind {
	case Agent:
		l.agent(d)
		l.checkTools(written)
	case Guard:
		b.require("abort_unless")
	case Finalizer:
		if b.require("on_outcome"); !b.has("uses_service") && !b.has("handler") {
			b.refuse("handler", codeMissing, "is required, or else uses_service")
		}
		d.OnOutcome = readOutcomes(b)
	case Child:
		d.readChild()
	case Waits:
		d.readWait()
	case Auto:
	}
	if written.has("retry") && (kind == Agent || kind == Guard) {
		checkInertRetry(written, kind)
	}
	d.checkUnused(written)
	d.checkPlainText()
	return d
}

// effectiveKeys refuses the keys that a kind does not accept, and returns those that have an effect on it.
func effectiveKeys(written block, kind Kind) block {
	if !written.present() {
		return written
	}
	kept := &node{kind: mapNode}
	for _, e := range written.entries() {
		switch use, known := stepKeys()[e.key]; {
		case !known:
			written.only(e).allow("UNKNOWN_STEP_KEY", slices.Collect(maps.Keys(stepKeys()))...)
		case slices.Contains(use.effective, kind):
			kept.addEntry(e)
		case kind != "" && !slices.Contains(use.inert, kind):
			kinds := make([]string, len(use.effective))
			for i, k := range use.effective {
				kinds[i] = string(k)
			}
			written.refuse(e.key, "KEY_NOT_ALLOWED", "is not allowed with execution: %s; it is for %s steps", kind, strings.Join(kinds, ", "))
		}
	}
	written.node = kept
	return written
}

// call reads what an auto step or a finalizer calls.
func (l *loader) call(d *draft) {
	b := d.block
	d.Service, d.Handler = b.text("uses_service"), b.text("handler")
	d.Config = b.typed("config", mapNode).json()
	d.TimeoutSeconds = b.positive("timeout_seconds", maxSeconds)
	d.Idempotent = b.flag("idempotent")
	if !b.has("request") {
		d.InputMap = d.readInputMap()
	}
	d.readRetry()
	method, operation := b.oneOf("service_method", "fetch", "create", "update", "delete"), b.text("operation")
	if d.Service == "" {
		return
	}
	d.Handler, d.Method, d.Operation = "", cmp.Or(method, "fetch"), cmp.Or(operation, d.Name)
	if _, declared := l.def.Services[d.Service]; !declared && l.errors <= maxDiagnostics {
		b.refuse("uses_service", codeReference, "names %q, which is not under services%s",
			d.Service, l.hint(d.Service, slices.Collect(maps.Keys(l.def.Services))))
	}
	if d.Config != nil && len(l.def.Extensions) == 0 {
		b.refuse("config", codeValue, "cannot go with uses_service, because no built-in adapter takes it; pass the values in input_map")
	}
	if d.TimeoutSeconds > maxWorkerSeconds {
		b.advise("timeout_seconds", "TIMEOUT_ABOVE_WORKER_LIMIT",
			"is more than the %d seconds that a service call can take; move longer work to a handler on a runner", maxWorkerSeconds)
	}
}

func readOutcomes(b block) []string {
	outcomes := b.oneOrMore("on_outcome")
	for _, n := range outcomes {
		b.among("on_outcome", n, []string{"complete", "fail", "abort", "always", "completed_with_failed_steps"})
	}
	return distinct(textsOf(outcomes))
}

func parseRetry(b block) *Retry {
	if !b.present() {
		return nil
	}
	b.expect("UNKNOWN_RETRY_KEY", "max_attempts", "backoff", "base_delay_ms", "max_delay_ms", "on_timeout", "total_timeout_seconds")
	r := &Retry{
		MaxAttempts:         cmp.Or(b.positive("max_attempts", maxRepeats), 1),
		Backoff:             cmp.Or(b.oneOf("backoff", "fixed", "linear", "exponential"), "fixed"),
		BaseDelayMs:         b.whole("base_delay_ms", 0, maxSeconds*1000),
		OnTimeout:           b.flag("on_timeout"),
		TotalTimeoutSeconds: b.positive("total_timeout_seconds", maxSeconds),
	}
	if b.has("max_delay_ms") {
		r.MaxDelayMs = new(b.whole("max_delay_ms", 0, maxSeconds*1000))
	}
	return r
}

func (d *draft) readRetry() {
	b := d.block.child("retry")
	if d.Retry = parseRetry(b); d.Retry == nil {
		return
	}
	if d.Retry.OnTimeout && !d.Idempotent {
		b.refuse("on_timeout", codeValue, "needs idempotent: true on the step, because a call that timed out may have taken effect")
	}
	if d.Retry.OnTimeout && d.Retry.MaxAttempts == 1 {
		b.advise("on_timeout", "ON_TIMEOUT_SINGLE_ATTEMPT", "has no effect with one attempt; raise max_attempts")
	}
	if !d.block.has("timeout_seconds") && d.Kind != Child {
		d.block.advise("retry", "RETRY_NO_TIMEOUT", "gives each attempt the default timeout; set timeout_seconds on the step")
	}
	if total := d.Retry.TotalTimeoutSeconds; total > 0 && total < d.TimeoutSeconds {
		b.advise("total_timeout_seconds", "TOTAL_TIMEOUT_BELOW_ATTEMPT", "is less than timeout_seconds, so it cuts the first attempt short")
	}
}

func checkInertRetry(step block, kind Kind) {
	b := step.child("retry")
	parseRetry(b)
	if b.has("total_timeout_seconds") {
		b.advise("total_timeout_seconds", "TOTAL_TIMEOUT_NON_AUTO", "has no effect with execution: %s", kind)
	}
	step.advise("retry", "RETRY_INERT_NON_AUTO", "has no effect with execution: %s; only auto steps retry", kind)
}
