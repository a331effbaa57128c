package definition

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func mustSchema(t *testing.T, text string) *Schema {
	t.Helper()
	s, err := ParseSchema(jsonx.Raw(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return s
}

func TestSchemasThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`null`:                             "must be a map",
		`{"requird":[]}`:                   `did you mean "required"`,
		`{"items":{"x-a":1}}`:              "/items/x-a: unknown keyword",
		`{"enum":[]}`:                      "at least one",
		`{"type":"text"}`:                  "/type: must be equal to one of",
		`{"properties":{"a":null}}`:        "/properties/a: must be",
		`{"pattern":"("}`:                  "/pattern: must be an ECMAScript pattern",
		`{"minimum":1e999999999}`:          "digits",
		`{"$ref":"#/definitions/a"}`:       "no subschema",
		`{"$ref":"other.json"}`:            "must point inside",
		`{"$ref":"#"}`:                     "leads back to itself",
		`{"$schema":"https://a.invalid/"}`: "must name draft-07",
	} {
		if _, err := ParseSchema(jsonx.Raw(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestValidate(t *testing.T) {
	doubling := `"d0":{"type":"string"}`
	for i := 1; i <= 60; i++ {
		doubling += fmt.Sprintf(`,"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i-1)
	}
	for _, c := range []struct{ schema, value, want string }{
		{`{"properties":{"type":{"const":1}}}`, `{"type":1.0}`, ""},
		{`{"format":"email"}`, `"x"`, ":format"},
		{`{"type":"string","nullable":true}`, `null`, ""},
		{`{"pattern":"^(?!a)\\p{L}\\d$"}`, `"é1"`, ""},
		{`{"pattern":"^[\\w\\-.]+@x$"}`, `"a-b@x"`, ""},
		{`{"pattern":"^a$"}`, `"a\n"`, ":pattern"},
		{`{"maximum":9007199254740992}`, `9007199254740993`, ":maximum"},
		{`{"multipleOf":0.1}`, `0.3`, ""},
		{`{"prefixItems":[{"type":"string"}],"items":false}`, `[1,2]`, "/0:type /1:false schema"},
		{`{"$schema":"https://json-schema.org/draft/2020-12/schema","unevaluatedProperties":false}`, `{"a":1}`, "/a:false schema"},
		{`{"items":[{"type":"string"}],"additionalItems":false}`, `["a",2]`, ":additionalItems"},
		{`{"definitions":{"a b/c":{"$ref":"#/definitions/s"},"s":{"type":"string"}},"$ref":"#/definitions/a%20b~1c","minLength":2}`, `"a"`, ":minLength"},
		{`{"anyOf":[{"type":"string"},{"type":"null"}]}`, `1`, ":anyOf :type :type"},
		{`{"additionalProperties":{"propertyNames":{"maxLength":1}}}`, `{"a":{"xx":1},"b":{},"c":{},"d":{}}`, "/a:propertyNames"},
		{`{"type":"array","items":{"$ref":"#"}}`, `[[],[[1]]]`, "/1/0/0:type"},
		{`{"items":{"$ref":"#"}}`, strings.Repeat("[", 300) + strings.Repeat("]", 300), ":uncheckable"},
		{`{"type":"integer"}`, `1e999999999`, ":uncheckable"},
		{`{}`, `{"a":1,"a":2}`, ":uncheckable"},
		{`{"not":{"pattern":"^(a+)+\\1$"}}`, `"` + strings.Repeat("a", 60) + `!"`, ":uncheckable"},
		{`{"$defs":{` + doubling + `},"items":{"$ref":"#/$defs/d60"}}`, `["a"]`, ":uncheckable"},
	} {
		var got []string
		for _, v := range mustSchema(t, c.schema).Validate(jsonx.Raw(c.value)) {
			got = append(got, v.InstancePath+":"+v.Keyword)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%.80s on %.40s: got %q, want %q", c.schema, c.value, got, c.want)
		}
	}
}

func TestEveryViolationIsListedInAStableOrder(t *testing.T) {
	s := mustSchema(t, `{"required":["a","b"],"additionalProperties":false,"properties":{"e":{"enum":["x",1]},"n":{"minimum":0.5}}}`)
	var got []string
	for _, v := range s.Validate(jsonx.Raw(`{"z":1,"n":0,"y":1,"e":2}`)) {
		got = append(got, v.InstancePath+" "+v.SchemaPath+" "+string(v.Params))
	}
	want := ` #/additionalProperties {"additionalProperty":"y"}
 #/additionalProperties {"additionalProperty":"z"}
 #/required {"missingProperty":"a"}
 #/required {"missingProperty":"b"}
/e #/properties/e/enum {"allowedValues":["x",1]}
/n #/properties/n/minimum {"comparison":">=","limit":0.5}`
	if text := strings.Join(got, "\n"); text != want {
		t.Errorf("got\n%s", text)
	}
	many := mustSchema(t, `{"items":{"type":"string"}}`).Validate(jsonx.Raw("[" + strings.Repeat("1,", 500) + "1]"))
	if len(many) != maxViolations || many[99].String() != "/99 must be string" {
		t.Errorf("got %v", many)
	}
}

func TestSkeleton(t *testing.T) {
	for schema, want := range map[string]string{
		`{}`: `{}`,
		`{"type":"object","required":["level","notes"],"properties":{"level":{"enum":["low","high"]},"x":{},"notes":{"type":"array","items":{"type":"string"}}}}`: `{"level":"<low|high>","notes":[""]}`,
		`{"type":"object","properties":{"z":{"type":"integer","enum":[1]},"b":{"type":"boolean"},"l":{"type":"array"},"any":{}}}`:                                 `{"z":"<integer>","b":"<true|false>","l":["<value>"],"any":"<value>"}`,
		`{"properties":{"s":{"type":"string"},"z":{"type":"integer"},"b":{"type":"boolean"},"l":{"type":"array"},"any":{}}}`:                                      `{"s":"","z":0,"b":false,"l":[],"any":null}`,
		`{"$ref":"#/$defs/n","$defs":{"n":{"type":"object","properties":{"next":{"$ref":"#/$defs/n"}}}}}`:                                                         `{"next":"<value>"}`,
	} {
		wantJSON(t, mustSchema(t, schema).Skeleton(), want)
	}
}

func TestDeclaresAndNilSchema(t *testing.T) {
	if s := mustSchema(t, `{"properties":{"a.b":{}}}`); !s.Declares("a.b") || s.Declares("a*") {
		t.Error("a property's name must be taken literally")
	}
	var none *Schema
	if none.Raw() != nil || none.Declares("a") || none.Validate(jsonx.Raw("1")) != nil || string(none.Skeleton()) != "{}" {
		t.Error("a nil schema must accept everything")
	}
}
