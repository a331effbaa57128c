package definition

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// readRequest reads a request block, and with it the step's input_map.
func (d *draft) readRequest() {
	b := d.block.child("request")
	if !b.present() {
		return
	}
	b.allow(codeKey, "method", "path", "query", "headers", "encoding", "accept", "all_pages")
	if d.Service == "" {
		d.block.refuse("request", codeValue, "needs uses_service, with the http adapter")
		return
	}
	r := &Request{Method: cmp.Or(strings.ToUpper(b.text("method")), Verb(d.Method)), Path: d.readPath(b), HasBody: d.block.has("input_map")}
	r.Accept, r.AllPages = readStatuses(b), b.flag("all_pages")
	if encoding := b.oneOf("encoding", "json", EncodingForm, EncodingText); encoding != "json" {
		r.Encoding = encoding
	}
	switch {
	case !isMethod(r.Method):
		b.refuse("method", codeValue, "must be an HTTP method, such as GET or PUT, not %.40q", r.Method)
	case r.AllPages && r.Method != verbs["fetch"]:
		b.refuse("all_pages", codeValue, "is only for GET")
	case !r.HasBody:
		b.unused("without input_map, which is the body", "encoding")
	case IsRead(r.Method):
		d.block.advise("input_map", "BODY_ON_A_READ", "is sent as the body of a %s, which most services ignore; for a query string, use request.query", r.Method)
	}
	if b.has("method") {
		d.block.unused("beside request.method", "service_method")
	}
	d.Request, d.InputMap = r, d.readParts(b)
}

func (d *draft) readPath(b block) *Template {
	if !b.has("path") {
		return parseTemplate(d.Operation)
	}
	t := cmp.Or(d.readTemplate(b, "path", false), &Template{})
	switch fixed := t.expand(func(*expression) string { return "x" }); {
	case strings.Contains(t.text, "${{"):
		b.refuse("path", codeValue, "is a template, and takes no ${{ … }}; write {{ path }}, or %%24 for a dollar sign before one")
	case strings.Contains(fixed, "://"):
		b.refuse("path", codeValue, "must be a path under the adapter's base_url, not an address")
	case strings.ContainsAny(fixed, "?#"):
		b.refuse("path", codeValue, "cannot hold ? or #; put a query string under request.query")
	case strings.Contains("/"+fixed+"/", "/../"), strings.Contains("/"+fixed+"/", "/./"):
		b.refuse("path", codeValue, `cannot have a "." or ".." part`)
	}
	return t
}

func readStatuses(b block) (statuses []int) {
	for _, n := range b.oneOrMore("accept") {
		status, err := strconv.Atoi(n.text)
		if err != nil || status < 200 || status > 599 {
			b.refuse("accept", codeValue, "must list HTTP statuses from 200 to 599, not %.40q; an Accept header goes under request.headers", n.text)
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// readParts makes one input map of the query, the headers and the body. Each may be a map, or one value.
func (d *draft) readParts(request block) *InputMap {
	parts, count := &node{kind: mapNode}, 0
	for _, key := range []string{partQuery, partHeaders} {
		e := request.node.find(key)
		if !request.has(key) || e.value.kind == mapNode && len(e.value.entries) == 0 {
			continue
		}
		if e.value.kind == textNode || e.value.find(literalKey).value != nil {
			d.checkInputs(request.only(e), 0)
		} else {
			e.value = d.readFields(request.child(key), key == partHeaders)
			count += len(e.value.entries)
		}
		parts.addEntry(e)
	}
	if e := d.block.node.find("input_map"); d.block.has(e.key) {
		if e.value.kind == mapNode && len(e.value.entries) == 0 {
			e.value = fixedValue(e.value)
		}
		count += d.checkInputs(d.block.only(e), 0) - 1
		parts.addEntry(entry{e.position, partBody, e.value})
	}
	if count > maxInputEntries {
		d.block.refuse("request", codeLimit, "has more than %d keys, with those of input_map", maxInputEntries)
	}
	return &InputMap{raw: parts.json()}
}

var dotted = regexp.MustCompile(`^[A-Za-z_]\w*(\.[\w-]+)+$`)

// readFields lets a query's or a header's fixed value do without $literal. Left out, as
// an input map would leave it, a filter or a condition would widen the request.
func (d *draft) readFields(b block, headers bool) *node {
	reads := func(n *node) bool {
		return !n.isScalar() || hasExpression(n.text) || n.kind == textNode && resourcePath(n.text).under(d.itemName()).root != rootUnknown
	}
	fields := &node{kind: mapNode}
	for _, e := range b.entries() {
		if problem := headerProblem(e.key); headers && problem != "" {
			b.only(e).refuse(e.key, codeValue, "%s", problem)
		}
		switch n := e.value; {
		case n.kind == listNode && !slices.ContainsFunc(n.items, reads):
			e.value = fixedValue(n)
		case reads(n):
			// Here a name may start with $, as OData's do.
			d.checkInputs(b.only(entry{e.position, strings.TrimLeft(e.key, "$"), n}), 1)
		case n.kind == textNode && dotted.MatchString(n.text):
			b.only(e).refuse(e.key, codePath, "is %.80q, which looks like a path but starts with no root, such as steps or run.params; write fixed text as {$literal: text}", n.text)
		default:
			e.value = fixedValue(n)
		}
		fields.addEntry(e)
	}
	return fields
}

func fixedValue(n *node) *node {
	fixed := &node{position: n.position, kind: mapNode}
	fixed.addEntry(entry{n.position, literalKey, n})
	return fixed
}
