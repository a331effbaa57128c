package rest

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

// The objects of https://spec.openapis.org/oas/v3.1.0, as far as they are used.
type (
	document struct {
		OpenAPI    string    `json:"openapi"`
		Info       info      `json:"info"`
		Servers    []server  `json:"servers"`
		Paths      jsonx.Raw `json:"paths"`
		Components jsonx.Raw `json:"components"`
	}
	info struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	}
	server struct {
		URL string `json:"url"`
	}
	operation struct {
		ID          string              `json:"operationId"`
		Description string              `json:"description"`
		Tags        []string            `json:"tags,omitzero"`
		Security    []requirement       `json:"security"`
		Parameters  []parameter         `json:"parameters,omitzero"`
		RequestBody *requestBody        `json:"requestBody,omitzero"`
		Responses   map[string]response `json:"responses"`
	}
	requirement struct {
		Bearer []ops.Scope `json:"bearer"`
	}
	parameter struct {
		Name        string    `json:"name"`
		In          string    `json:"in"`
		Description string    `json:"description,omitzero"`
		Required    bool      `json:"required,omitzero"`
		Schema      jsonx.Raw `json:"schema"`
	}
	requestBody struct {
		Description string  `json:"description,omitzero"`
		Required    bool    `json:"required,omitzero"`
		Content     content `json:"content"`
	}
	response struct {
		Description string           `json:"description"`
		Headers     map[string]typed `json:"headers,omitzero"`
		Content     content          `json:"content,omitzero"`
	}
	content map[string]typed
	typed   struct {
		Schema jsonx.Raw `json:"schema"`
	}
)

const components = `{
	"securitySchemes": {"bearer": {"type": "http", "scheme": "bearer",
		"description": "Any one of an operation's scopes is enough, and admin is enough for all."}},
	"schemas": {
		"Error": {"type": "object", "required": ["error"], "properties": {
			"error": {"type": "string", "description": "What went wrong, and what to do next"},
			"code": {"type": "string"},
			"status": {"type": "integer"},
			"retryable": {"type": "boolean"},
			"retryAfterMs": {"type": "integer"},
			"required": {"type": "array", "items": {"type": "string"}, "description": "The scopes that would do"},
			"problems": {"type": "array", "description": "What is wrong with the arguments"}}},
		"StepRefusal": {"type": "object", "required": ["status"], "properties": {
			"status": {"type": "string", "enum": ["error", "blocked"]}}}}}`

const (
	stringSchema = `{"type":"string"}`
	errorSchema  = `{"$ref":"#/components/schemas/Error"}`
	stepSchema   = `{"$ref":"#/components/schemas/StepRefusal"}`
)

// describe builds the document, but for its servers, which depend on the request.
func describe(routes []route, version string) document {
	paths := map[string]map[string]operation{}
	for _, r := range routes {
		// Paths that differ only in their parameters' names are one path, so the first names them.
		first := routes[slices.IndexFunc(routes, r.samePath)]
		path := prefix + first.op.Path
		if paths[path] == nil {
			paths[path] = map[string]operation{}
		}
		paths[path][strings.ToLower(r.op.Method)] = r.describe(first.segments)
	}
	return document{OpenAPI: "3.1.0", Info: info{"Stepwell", version}, Paths: jsonx.Must(paths), Components: jsonx.Raw(components)}
}

func (r *route) samePath(other route) bool {
	return slices.EqualFunc(r.segments, other.segments, func(a, b segment) bool { return a.literal == b.literal })
}

func (r *route) describe(names []segment) operation {
	out := operation{ID: r.op.Name, Description: r.op.Description, Security: []requirement{{}}, Responses: r.responses()}
	if r.op.Toolset != "" {
		out.Tags = []string{r.op.Toolset}
	}
	if r.op.Scopes != nil {
		out.Security = nil
		for _, scope := range r.op.Scopes {
			out.Security = append(out.Security, requirement{[]ops.Scope{scope}})
		}
	}
	properties := jsonx.Member(r.op.FullInputSchema(), "properties")
	place := func(name, in string, arg ops.Argument) {
		schema := jsonx.Member(properties, arg.Name)
		if schema == nil {
			schema = jsonx.Raw(stringSchema) // The idempotency key.
		}
		out.Parameters = append(out.Parameters, parameter{name, in, arg.Doc, arg.Required || in == "path", jsonx.Set(schema, "description", nil)})
		properties = jsonx.Set(properties, arg.Name, nil)
	}
	for i, s := range r.segments {
		if s.argument != "" {
			arg, _ := r.op.Argument(s.argument)
			place(names[i].argument, "path", arg)
		}
	}
	if arg, ok := r.key(); ok {
		place(keyHeader, "header", arg)
	}
	var required []string
	for name := range jsonx.Members(properties) {
		switch arg, _ := r.op.Argument(name); {
		case r.op.Method == http.MethodGet, r.op.Method == http.MethodDelete:
			place(name, "query", arg)
		case arg.Required:
			required = append(required, name)
		}
	}
	if len(gjson.ParseBytes(properties).Map()) > 0 {
		out.RequestBody = r.requestBody(properties, required)
	}
	return out
}

func (r *route) requestBody(properties jsonx.Raw, required []string) *requestBody {
	schema := jsonx.Must(struct {
		Type       string    `json:"type"`
		Properties jsonx.Raw `json:"properties"`
		Required   []string  `json:"required,omitzero"`
	}{"object", properties, required})
	body := &requestBody{Required: required != nil}
	if bare := jsonx.Member(properties, r.op.Body); bare != nil {
		schema, body.Description = anyOf(schema, bare), "The arguments, or the "+r.op.Body+" object by itself."
	}
	body.Content = content{jsonType: {schema}}
	return body
}

func (r *route) responses() map[string]response {
	reply := r.op.OutputSchema()
	success := response{Description: "Success.", Content: content{jsonType: {reply}}}
	failure := response{Description: "A refusal or a failure.", Headers: map[string]typed{"Retry-After": {jsonx.Raw(`{"type":"integer"}`)}}}
	all := map[string]response{}
	if r.op.Text != "" {
		success.Content["text/plain"] = typed{jsonx.Raw(stringSchema)}
		success.Headers = map[string]typed{cursorHeader: {jsonx.Raw(stringSchema)}}
	}
	if r.op.Redirect != "" {
		all["302"] = response{
			Description: "The content is at Location. To get the reply with status 200, accept only " + jsonType + ".",
			Headers:     map[string]typed{"Location": {jsonx.Raw(stringSchema)}}, Content: success.Content,
		}
	}
	others := []jsonx.Raw{jsonx.Raw(errorSchema)}
	switch {
	case r.op.Step:
		others = append(others, jsonx.Raw(stepSchema))
	case r.op.SetsStatus():
		others, failure.Description = append(others, reply), "Another outcome, a refusal or a failure."
	}
	failure.Content = content{jsonType: {anyOf(others...)}}
	all[strconv.Itoa(cmp.Or(r.op.Status, http.StatusOK))], all["default"] = success, failure
	return all
}

func anyOf(schemas ...jsonx.Raw) jsonx.Raw {
	if len(schemas) == 1 {
		return schemas[0]
	}
	return jsonx.Set(nil, "anyOf", jsonx.Must(schemas))
}
