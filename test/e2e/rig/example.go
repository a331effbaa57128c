package rig

import (
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Prose starts every free text that Example makes, so that a test can look for it.
const Prose = `Quokka <b> & "naïve"`

// Example returns a value that a JSON Schema allows, or {} for no schema.
func Example(schema gjson.Result) jsonx.Raw {
	for _, given := range []string{"const", "examples.0", "enum.0"} {
		if value := schema.Get(given); value.Exists() {
			return jsonx.Raw(value.Raw)
		}
	}
	switch schema.Get("type").Str {
	case "string":
		return jsonx.Must(text(schema))
	case "number", "integer":
		return jsonx.Must(schema.Get("minimum").Float())
	case "boolean":
		return jsonx.Must(true)
	case "array":
		count := max(1, int(schema.Get("minItems").Int()))
		return jsonx.Must(slices.Repeat([]jsonx.Raw{Example(schema.Get("items"))}, count))
	default:
		object := map[string]jsonx.Raw{}
		for name, property := range schema.Get("properties").Map() {
			object[name] = Example(property)
		}
		return jsonx.Must(object)
	}
}

func text(schema gjson.Result) string {
	if pattern := schema.Get("pattern"); pattern.Exists() {
		// A pattern that Go cannot parse gets prose, and the hub's refusal names it.
		if parsed, err := syntax.Parse(pattern.Str, syntax.Perl); err == nil {
			return shortestMatch(parsed)
		}
	}
	runes := []rune(Prose)
	for len(runes) < int(schema.Get("minLength").Int()) {
		runes = append(runes, '.')
	}
	if limit := schema.Get("maxLength"); limit.Exists() {
		runes = runes[:min(len(runes), int(limit.Int()))]
	}
	return string(runes)
}

func shortestMatch(re *syntax.Regexp) string {
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpCharClass:
		return string(re.Rune[0])
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "x"
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return shortestMatch(re.Sub[0])
	case syntax.OpRepeat:
		return strings.Repeat(shortestMatch(re.Sub[0]), re.Min)
	case syntax.OpConcat:
		var match strings.Builder
		for _, part := range re.Sub {
			match.WriteString(shortestMatch(part))
		}
		return match.String()
	default:
		return ""
	}
}
