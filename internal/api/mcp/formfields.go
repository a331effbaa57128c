package mcp

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// A gate's own field that has one of ownFields' names goes by clashPrefix and that name.
const clashPrefix = "values."

var (
	ownFields = []string{"choice", "comment", "output"}
	// A client may refuse a form with any other keyword or format. The server checks the rest.
	// https://modelcontextprotocol.io/specification/2025-11-25/client/elicitation#requested-schema
	fieldKeywords = []string{"type", "title", "default", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"}
	fieldFormats  = []string{"email", "uri", "date", "date-time"}
)

// choiceForm asks for one of choices, a JSON array, and for what else the gate or card takes.
// No choice is the default, so that submitting the form unread decides nothing.
func choiceForm(question, choices string, gate, subject gjson.Result) mcp.ElicitationParams {
	fields := []jsonx.Pair{{Name: "choice", Value: fmt.Appendf(nil, `{"type":"string","title":"Decision","enum":%s}`, choices)}}
	required := gate.Get("form.required").Array()
	for name, field := range gate.Get("form.properties").ForEach {
		needed := slices.ContainsFunc(required, func(r gjson.Result) bool { return r.Str == name.Str })
		if slices.Contains(ownFields, strings.TrimPrefix(name.Str, clashPrefix)) {
			name.Str = clashPrefix + name.Str
		}
		fields = append(fields, jsonx.Pair{Name: name.Str, Value: formField(field, needed)})
	}
	if gate.Get("edit").Bool() {
		fields = append(fields, jsonx.Pair{Name: "output", Value: correctionField(gate.Get("part").Str, subject)})
	}
	fields = append(fields, jsonx.Pair{Name: "comment", Value: fmt.Appendf(nil, `{"type":"string","title":"Comment","maxLength":%d}`, maxCommentRunes)})
	schema := jsonx.Set(jsonx.Raw(`{"type":"object","required":["choice"]}`), "properties", jsonx.Object(fields...))
	return mcp.ElicitationParams{Mode: mcp.ElicitationModeForm, Message: question, RequestedSchema: schema}
}

// formField only says that a field is needed, since a refusal must go through without it.
func formField(field gjson.Result, needed bool) jsonx.Raw {
	out := jsonx.Raw(`{"type":"string"}`)
	for keyword, value := range field.ForEach {
		switch key := keyword.Str; {
		case slices.Contains(fieldKeywords, key), key == "format" && slices.Contains(fieldFormats, value.Str), key == "enum" && value.Get("0").Type == gjson.String:
			out = jsonx.Set(out, key, jsonx.Raw(value.Raw))
		case key == "items" && value.Get("enum").Exists():
			out = jsonx.Set(out, key, jsonx.Set(jsonx.Raw(`{"type":"string"}`), "enum", jsonx.Raw(value.Get("enum").Raw)))
		}
	}
	description := field.Get("description").Str
	if needed {
		description = strings.TrimSpace("Needed to go ahead. " + description)
	}
	if description != "" {
		out = jsonx.Set(out, "description", jsonx.Must(description))
	}
	return out
}

// correctionField is text, because a form has no nested field. A short subject is there to be changed in place.
func correctionField(part string, subject gjson.Result) jsonx.Raw {
	field := jsonx.Raw(`{"type":"string","title":"Correction","description":"The whole value, as a JSON object. Leave it alone to change nothing."}`)
	if part != "" {
		subject = subject.Get(part)
	}
	if !subject.IsObject() || len(subject.Raw) > maxShownRunes {
		return field
	}
	return jsonx.Set(field, "default", jsonx.Must(subject.Raw))
}

// take reads a form's content. A field that was left empty is absent.
func (d *decision) take(content gjson.Result) {
	var values []jsonx.Pair
	for name, value := range content.ForEach {
		switch {
		case value.Type == gjson.Null, value.Type == gjson.String && strings.TrimSpace(value.Str) == "":
		case name.Str == "choice":
			d.Choice = value.Str
		case name.Str == "comment":
			d.Comment = value.Str
		case name.Str == "output":
			d.Output = jsonx.Raw(value.Raw) // The decoder takes text for the object that it spells, and refuses any other.
		default:
			if own := strings.TrimPrefix(name.Str, clashPrefix); slices.Contains(ownFields, strings.TrimPrefix(own, clashPrefix)) {
				name.Str = own
			}
			values = append(values, jsonx.Pair{Name: name.Str, Value: jsonx.Raw(value.Raw)})
		}
	}
	if values != nil {
		d.Values = jsonx.Object(values...)
	}
}
