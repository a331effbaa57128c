package definition

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// Load checks a workflow file, in YAML or JSON. file names it in diagnostics.
//
// read returns a profile or a context file by its cleaned, slash-separated path from the
// workflow's folder, which may begin with "../". For an absent file its error is fs.ErrNotExist.
// A nil read has no files. The Definition is nil if any diagnostic is an error.
func Load(file string, source []byte, read func(rel string) ([]byte, error)) (*Definition, Diagnostics) {
	r := &report{file: file}
	root := parseSource(r, source)
	if root == nil {
		return nil, r.sorted()
	}
	if root.kind != mapNode {
		r.fail(root.position, codeValue, "a workflow must be a map with id, name, version and steps, not %s", root.kind)
		return nil, r.sorted()
	}
	l := &loader{
		report: r, read: read, def: new(Definition), size: root.size,
		places: map[string]int{}, servers: map[string]bool{}, schemas: map[*node]checkedSchema{},
	}
	l.workflow(block{report: r, at: root.position, node: root})
	if r.errors > 0 {
		return nil, r.sorted()
	}
	return l.def, r.sorted()
}

type loader struct {
	*report
	read func(rel string) ([]byte, error)
	def  *Definition

	// drafts run parallel to def.Steps, and places finds a step in either by name.
	drafts []*draft
	places map[string]int
	// settings hold what the workflow's own keys read.
	settings []*draft

	profilesDir string
	servers     map[string]bool
	schemas     map[*node]checkedSchema
	// size is that of the file with templates expanded; included, that of the files read in.
	size, included int
}

func (l *loader) workflow(top block) {
	known := []string{
		"concurrency", "timeout_seconds", "output",
		"id", "name", "version", "description", "steps", "params_schema", "protocol", "services", "templates",
		"profiles_dir", "workflow_context", "context_wrapper", "mcp_servers", "extensions", "trigger", "secrets",
	}
	for _, e := range top.entries() {
		switch {
		case strings.HasPrefix(e.key, "x-realm-"):
			top.only(e).refuse(e.key, "UNKNOWN_WORKFLOW_KEY", "is reserved; use another name that starts with x-")
		case !strings.HasPrefix(e.key, "x-"):
			top.only(e).allow("UNKNOWN_WORKFLOW_KEY", known...)
		}
	}
	top.require("id", "name", "version", "steps")

	d := l.def
	d.ID, d.Name, d.Description = top.text("id"), top.text("name"), top.text("description")
	if strings.TrimSpace(d.ID) != "" {
		l.checkName(top.place("id"), "the id", d.ID)
	}
	d.Version = top.typed("version", numberNode).json()
	d.ParamsSchema = l.schema(top, "params_schema").schema
	d.Protocol = readProtocol(top.child("protocol"))
	d.Services = readServices(top.child("services"))
	d.ContextWrapper = cmp.Or(top.oneOf("context_wrapper", "xml", "brackets", "none"), "xml")
	d.Extensions = readExtensions(top)
	d.Secrets = readSecrets(top)
	d.Concurrency, d.TimeoutSeconds = l.concurrency(top.child("concurrency")), top.positive("timeout_seconds", maxGateSeconds)
	d.Trigger = l.trigger(top.child("trigger"))
	l.profilesDir = cmp.Or(relativePath(top, "profiles_dir"), "profiles")
	d.Output = l.outside(top, afterSteps).readMap("output")
	l.mcpServers(top)
	l.context(top)
	l.steps(top)
}

func (l *loader) steps(top block) {
	steps := top.child("steps")
	errorsBefore := l.errors
	entries := l.expandSteps(steps, top.child("templates"))
	if len(entries) > maxSteps {
		top.refuse("steps", codeLimit, "has more than %d steps; split the workflow", maxSteps)
		return
	}
	for i, e := range entries {
		l.places[e.key] = i
		l.drafts = append(l.drafts, l.step(e, steps.member(e)))
		l.def.Steps = append(l.def.Steps, l.drafts[i].Step)
	}
	runnable := slices.ContainsFunc(l.def.Steps, func(s *Step) bool { return s.Kind != Finalizer })
	if steps.present() && !runnable && l.errors == errorsBefore {
		top.refuse("steps", codeMissing, "needs at least one step that is not a finalizer")
	}
	l.checkReferences(l.checkGraph())
	if l.errors == 0 {
		err := l.def.link()
		if loop, ok := errors.AsType[*loopError](err); ok {
			l.drafts[loop.step.Index].block.refuse("repeat", codeReference, "%s", loop.problem)
			return
		}
		if err != nil {
			top.refuse("steps", codeReference, "cannot be ordered: %v", err)
		}
		l.checkPasses()
		for _, d := range l.drafts {
			d.checkGoAheads()
		}
	}
}

func readProtocol(b block) Protocol {
	b.allow(codeKey, "quick_start", "rules")
	p := Protocol{QuickStart: b.text("quick_start"), Rules: textsOf(b.list("rules"))}
	if strings.TrimSpace(p.QuickStart) == "" {
		p.QuickStart = ""
	}
	return p
}

var serviceTrusts = []string{"engine_delivered", "engine_managed", "agent_provided"}

func readServices(all block) map[string]Service {
	if len(all.entries()) == 0 {
		return nil
	}
	services := map[string]Service{}
	for _, e := range all.entries() {
		b := all.member(e)
		b.allow(codeKey, "adapter", "trust", "rate_limit")
		b.require("adapter")
		services[e.key] = Service{b.text("adapter"), b.oneOf("trust", serviceTrusts...), readRateLimit(b.child("rate_limit"))}
	}
	return services
}

func readRateLimit(b block) *RateLimit {
	if !b.present() {
		return nil
	}
	b.allow(codeKey, "requests_per_second", "burst", "fallback_retry_seconds", "min_retry_seconds", "max_retry_seconds")
	if b.has("burst") && !b.has("requests_per_second") {
		b.refuse("burst", codeMissing, "needs requests_per_second")
	}
	rate := b.positive("requests_per_second", maxCount)
	return &RateLimit{
		RequestsPerSecond:    rate,
		Burst:                cmp.Or(b.positive("burst", maxCount), rate),
		FallbackRetrySeconds: b.positive("fallback_retry_seconds", maxSeconds),
		MinRetrySeconds:      b.positive("min_retry_seconds", maxSeconds),
		MaxRetrySeconds:      b.positive("max_retry_seconds", maxSeconds),
	}
}

func readExtensions(top block) []string {
	modules := top.oneOrMore("extensions")
	for _, n := range modules {
		if n.text == "" || isAbsolute(n.text) {
			top.fail(n.position, codeValue, "extensions takes paths relative to the workflow's folder, not %q", n.text)
		}
	}
	return textsOf(modules)
}

// IsSecretName reports whether a workflow may declare a secret of this name.
func IsSecretName(name string) bool {
	return name != "" && len(name) <= maxNameBytes && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
}

func readSecrets(top block) []string {
	names := top.list("secrets")
	for _, n := range names {
		if !IsSecretName(n.text) {
			top.fail(n.position, codeValue, "secrets takes names in A-Z, 0-9 and _, never values")
		}
	}
	return distinct(textsOf(names))
}

func (l *loader) mcpServers(top block) {
	top.unused(noModelTools, "mcp_servers")
	for _, b := range top.children("mcp_servers") {
		b.allow(codeKey, "id", "transport", "command", "args", "env")
		b.require("id", "transport", "command")
		b.oneOf("transport", "stdio")
		b.text("command")
		b.typed("args", listNode)
		b.typed("env", mapNode)
		id := b.text("id")
		if l.servers[id] && id != "" {
			b.refuse("id", codeValue, "%q is used twice", id)
		}
		l.servers[id] = true
	}
}
