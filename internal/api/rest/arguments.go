package rest

import (
	"bytes"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

// arguments merges a request into one object. The query and the key's header
// beat the body, and the path beats them all. They use an argument's declared
// name, which the registry prefers to any alias in the body.
func (r *route) arguments(request *http.Request, segments []string, body jsonx.Raw) (jsonx.Raw, error) {
	if body = bytes.TrimSpace(body); len(body) > 0 && string(body) != "null" {
		if !body.IsValid(jsontext.AllowDuplicateNames(true)) {
			return nil, fault.Invalid("Invalid JSON in request body").Coded("invalid_json")
		}
		if body.Kind() != '{' || !body.IsValid() {
			return body, nil // The registry says what is wrong with it.
		}
	}
	if r.isBare(body) {
		body = jsonx.Object(
			jsonx.Pair{Name: r.op.Body, Value: jsonx.Set(body, ops.KeyArgument, nil)},
			jsonx.Pair{Name: ops.KeyArgument, Value: jsonx.Member(body, ops.KeyArgument)})
	}
	query, err := url.ParseQuery(request.URL.RawQuery)
	if err != nil {
		return nil, fault.Invalid("The query is not valid: %.100v. Percent-encode its values.", err)
	}
	given := map[string]jsonx.Raw{}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		arg, known := r.op.Argument(name)
		if !known {
			arg = ops.Argument{Name: strings.ToValidUTF8(name, "?")}
		}
		if value := coerce(arg, query[name]); value != nil && (given[arg.Name] == nil || name == arg.Name) {
			given[arg.Name] = value
		}
	}
	// The header's standard form is a quoted string; most clients leave the quotes out.
	if key := strings.Trim(request.Header.Get(keyHeader), `"`); key != "" {
		if arg, ok := r.key(); ok {
			given[arg.Name] = jsonx.Must(key)
		}
	}
	for i, s := range r.segments {
		if s.argument != "" {
			arg, _ := r.op.Argument(s.argument)
			given[arg.Name] = scalar(arg.Type, segments[i])
		}
	}
	return jsonx.Merge(body, jsonx.Must(given)), nil
}

// key is the argument that the Idempotency-Key header fills.
func (r *route) key() (ops.Argument, bool) { return r.op.Argument(ops.KeyArgument) }

// isBare reports whether the body is the operation's Body argument rather than an object of
// arguments: whether it has a member that could be that argument's, and is not an argument
// itself. An alias of one in the path does not count as an argument.
func (r *route) isBare(body jsonx.Raw) bool {
	if r.op.Body == "" {
		return false
	}
	object, _ := r.op.Argument(r.op.Body)
	for name := range jsonx.Members(body) {
		arg, known := r.op.Argument(name)
		isArgument := known && (name == arg.Name || !r.inPath(arg.Name))
		if !isArgument && (object.Fields == nil || slices.Contains(object.Fields, name)) {
			return true
		}
	}
	return false
}

// coerce gives a query parameter its argument's type. An empty one is absent, or else true.
// A list is repeated or separated by commas, unless it is written as JSON.
func coerce(arg ops.Argument, values []string) jsonx.Raw {
	last := values[len(values)-1]
	switch {
	case last == "" && arg.Type == "boolean":
		return jsonx.Must(true)
	case last == "":
		return nil
	case arg.Type != "array" || last[0] == '[':
		return scalar(arg.Type, last)
	}
	var items []jsonx.Raw
	for text := range strings.SplitSeq(strings.Join(values, ","), ",") {
		items = append(items, scalar(arg.Items, text))
	}
	return jsonx.Must(items)
}

// scalar leaves text that does not fit the type as a string, for the registry to decode or refuse.
func scalar(typ, text string) jsonx.Raw {
	switch typ {
	case "boolean":
		if value, err := strconv.ParseBool(text); err == nil {
			return jsonx.Must(value)
		}
	case "integer", "number":
		if number := jsonx.Raw(text); number.Kind() == '0' && number.IsValid() {
			return number
		}
	}
	return jsonx.Must(text)
}
