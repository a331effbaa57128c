package definition

import (
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func TestDefaultsFillWhatIsMissing(t *testing.T) {
	for _, c := range [][3]string{
		{`{"properties":{"a":{"default":1},"b":{"default":"<"}}}`, `{"z":12345678901234567890,"a":null}`, `{"z":12345678901234567890,"a":null,"b":"<"}`},
		{`{"required":["a"],"properties":{"a":{"default":1}}}`, `{}`, `{}`},
		{`{"properties":{"o":{"default":{},"properties":{"a":{"default":1}}},"p":{"properties":{"a":{"default":1}}}}}`, `{}`, `{"o":{"a":1}}`},
		{`{"properties":{"l":{"items":{"$ref":"#/$defs/i"}}},"$defs":{"i":{"allOf":[{"properties":{"n":{"default":1}}}]}}}`, `{"l":[{},{"n":2},3]}`, `{"l":[{"n":1},{"n":2},3]}`},
		{`{"properties":{"a":{"type":"string","default":null},"b":{"default":2}}}`, `{}`, `{"b":2}`},
		{`{"anyOf":[{"properties":{"a":{"default":1}}}]}`, `{}`, `{}`},
		{`{"maxProperties":1,"properties":{"a":{"default":1}}}`, `{"b":1}`, `{"b":1}`},
		{`{"properties":{"next":{"$ref":"#","default":{}}}}`, `{}`, `{"next":{}}`},
		{`{"additionalProperties":false,"properties":{"a":{"default":1}}}`, `{"title":"t"}`, `{"title":"t","a":1}`},
	} {
		if got, violations := mustSchema(t, c[0]).Fill(jsonx.Raw(c[1])); string(got) != c[2] || violations != nil {
			t.Errorf("%s fills %s as %s %v, want %s", c[0], c[1], got, violations, c[2])
		}
	}
	large := mustSchema(t, `{"items":{"properties":{"a":{"default":"`+strings.Repeat("x", 10_000)+`"}}}}`)
	if _, violations := large.Fill(jsonx.Raw("[" + strings.Repeat("{},", 1000) + "{}]")); len(violations) != 1 {
		t.Errorf("10 MB of defaults gave %v", violations)
	}
}

func TestWhatASchemaDeclares(t *testing.T) {
	schema := mustSchema(t, `{"required":["r"],"oneOf":[{"properties":{"either":{}}}],"$defs":{"i":{"properties":{"n":{}}}},"properties":{
		"s":{"type":"string"},"free":{"type":"object"},"map":{"properties":{"a":{}},"additionalProperties":{"type":"string"}},"l":{"items":{"$ref":"#/$defs/i"}}}}`)
	for path, want := range map[string]bool{
		"s": true, "r.x": true, "either": true, "free.x.y": true, "map.x": true, "l.0.n": true, "l.length": true,
		"x": false, "s.x": false, "l.0.m": false, "l.n": false,
	} {
		if _, _, found := undeclared([]*fields{schema.fields()}, strings.Split(path, ".")); found == want {
			t.Errorf("%s is declared: %t", path, !found)
		}
	}
}

func TestWhatWouldBeIgnoredIsReported(t *testing.T) {
	const top = "id: w\nname: W\nversion: 1\nservices: {s: {adapter: s}}\nparams_schema: {type: object, properties: {a: {type: string}}}\n" +
		"mcp_servers: [{id: wiki, transport: stdio, command: c}]\nsteps:\n  x: {description: d, execution: "
	for step, want := range map[string]string{
		`agent, tools: ['wiki:find'], input_schema: {type: object}`: "steps.x.tools has no effect",
		`agent, handler: h`:                     "steps.x.handler has no effect",
		`agent, trace_validation_mode: enforce`: "trace_validation_mode has no effect",
		`auto, service_method: create`:          "service_method has no effect",
		`auto, uses_service: s, handler: h`:     "handler has no effect",
		`auto, input_map: {a: run.params.a}`:    "input_map has no effect",
		`agent, input_schema: {type: object, properties: {n: {type: number, default: x}}}`: "the default of /n has no effect",
		`auto, uses_service: s, operation: 'tickets/{{ run.params.a }}'`:                   "operation is not a template",
		`auto, handler: h, input_map: {a: {$literal: '{{ run.params.a }}'}}`:               "input_map.a is not a template",
		`auto, handler: h, input_map: {a: run.params.aa}`:                                  `declares no field "aa"; did you mean "a"?`,
		`agent, prompt: 'For {{ run.params.a }.'`:                                          "does not end with }}",
	} {
		_, got := Load("w.yaml", []byte(top+step+"}"), nil)
		if len(got) != 2 || !strings.Contains(got[0].Message, "mcp_servers has no effect") || !strings.Contains(got[1].Message, want) {
			t.Errorf("%s: got %v, want %q", step, got, want)
		}
	}
}
