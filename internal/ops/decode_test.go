package ops_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
)

type paging struct {
	Limit *int `json:"limit,omitzero" min:"1" max:"100"`
}

type step struct {
	ID    string `json:"id" required:"true" min:"1"`
	Steps []step `json:"steps,omitzero" max:"2"`
}

type everything struct {
	paging
	RunID  string            `json:"run_id,omitzero" alias:"id" doc:"The run."`
	Mode   string            `json:"execMode,omitzero" enum:"fast,slow"`
	Tags   []string          `json:"tags,omitzero" enum:"a,b"`
	Params jsonx.Raw         `json:"params,omitzero"`
	List   jsonx.Raw         `json:"list,omitzero" type:"array"`
	Value  jsonx.Raw         `json:"value,omitzero" type:"any"`
	Steps  []step            `json:"steps,omitzero"`
	Files  map[string]string `json:"files,omitzero"`
	At     stamp.Time        `json:"at,omitzero"`
	Big    int64             `json:"big,omitzero"`
	Ratio  float64           `json:"ratio,omitzero"`
	On     bool              `json:"on,omitzero"`
}

var owner = ops.Origin{Caller: ops.Owner}

func echoRegistry() *ops.Registry {
	reg := ops.NewRegistry(nil, stamp.Now, slog.New(slog.DiscardHandler))
	ops.Add(reg, ops.Op[everything, everything]{
		Spec:   ops.Spec{Name: "echo", Aliases: []string{"repeat"}, ReadOnly: true},
		Handle: func(_ context.Context, _ *ops.Call, in *everything) (*everything, error) { return in, nil },
	})
	return reg
}

func TestArgumentsAreAccepted(t *testing.T) {
	reg := echoRegistry()
	for name, c := range map[string][2]string{
		"none":                  {``, `{}`},
		"null is absent":        {`{"limit":null,"params":null,"run_id":null,"stray":null}`, `{}`},
		"alias":                 {`{"id":"r"}`, `{"run_id":"r"}`},
		"spellings":             {`{"runId":"r","exec_mode":"fast"}`, `{"run_id":"r","execMode":"fast"}`},
		"whole numbers":         {`{"limit":5.0,"big":9007199254740993}`, `{"limit":5,"big":9007199254740993}`},
		"raw bytes":             {`{"params":{"z":12345678901234567890,"a":"<\u0041\ud800","n":1.50}}`, `{"params":{"z":12345678901234567890,"a":"<\u0041\ud800","n":1.50}}`},
		"JSON in a string":      {`{"params":" {\"a\":1} ","steps":"[{\"id\":\"s\"}]"}`, `{"params":{"a":1},"steps":[{"id":"s"}]}`},
		"a string stays one":    {`{"run_id":"{\"a\":1}","value":"[1]"}`, `{"run_id":"{\"a\":1}","value":"[1]"}`},
		"time, map, empty list": {`{"at":"2027-01-02T01:00:00+01:00","files":{"a":"b"},"tags":[]}`, `{"tags":[],"files":{"a":"b"},"at":"2027-01-02T00:00:00.000Z"}`},
		"the name beats an alias": {`{"id":"x","run_id":"r"}`,
			`{"run_id":"r","warnings":["Argument \"id\" was ignored, because \"run_id\" means the same."]}`},
		"unknown": {`{"limt":1}`,
			`{"warnings":["Argument \"limt\" is unknown and was ignored; the nearest known name is \"limit\"."]}`},
		"unknown and nested": {`{"steps":[{"id":"s","step":1}]}`,
			`{"steps":[{"id":"s"}],"warnings":["Argument \"steps[0].step\" is unknown and was ignored; the nearest known name is \"steps\"."]}`},
	} {
		if got, err := reg.Invoke(t.Context(), owner, "repeat", jsonx.Raw(c[0])); err != nil || string(got) != c[1] {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, c[1])
		}
	}
}

func TestArgumentsAreRefused(t *testing.T) {
	reg := echoRegistry()
	deep := strings.Repeat("[", ops.MaxDepth) + strings.Repeat("]", ops.MaxDepth)
	for args, want := range map[string]string{
		`[1]`:                                    "the arguments must be an object, not an array",
		`{"a":`:                                  "must be valid JSON",
		`{} {}`:                                  "must be one JSON value",
		`{"params":{"a":1,"a":2}}`:               `must not repeat the key "a"`,
		`{"params":"{\"a\":1,\"a\":2}"}`:         `params must not repeat the key "a"`,
		`{"params":"{a:1}"}`:                     "params must be valid JSON",
		`{"params":"text"}`:                      "params must be an object, not a string",
		`{"list":` + deep + `}`:                  "must not nest more than 128 levels",
		`{"list":"` + deep + `"}`:                "must not nest more than 128 levels",
		`{"limit":1.5}`:                          "limit must be a whole number",
		`{"limit":"5"}`:                          "limit must be an integer, not a string",
		`{"big":1e30}`:                           "big is out of range",
		`{"at":"tomorrow"}`:                      "is not a time with a zone",
		`{"files":{"a":1}}`:                      "files.a must be a string, not a number",
		`{"steps":[{"id":"a","steps":[1,2,3]}]}`: "steps[0].steps must have a count of at most 2",
		`{"limit":0,"execMode":"x","tags":["a","c"],"steps":[{},{"id":""},null]}`: `limit must be at least 1; execMode must be one of fast, slow, not "x"; ` +
			`tags[1] must be one of a, b, not "c"; steps[0].id is required; steps[1].id must have a length of at least 1; steps[2] must be an object, not null`,
		`{"steps":[` + strings.Repeat("0,", 100_000) + `0]}`: "steps[49] must be an object, not a number; and more.",
	} {
		_, err := reg.Invoke(t.Context(), owner, "echo", jsonx.Raw(args))
		if f := fault.As(err); f == nil || f.Status != 400 || f.Code != "invalid_arguments" || !strings.Contains(f.Message, want) {
			t.Errorf("%.80s: got %v; want %s", args, err, want)
		}
	}
}

func TestWarningsJoinTheRepliesOwn(t *testing.T) {
	type out struct {
		Warnings jsonx.Raw `json:"warnings"`
		Last     int       `json:"last"`
	}
	const warning = `"Argument \"x\" is unknown and was ignored."`
	for own, want := range map[string]string{
		`["mine"]`:  `{"warnings":["mine",` + warning + `],"last":0}`,
		`[]`:        `{"warnings":[` + warning + `],"last":0}`,
		`[{"a":1}]`: `{"warnings":[{"a":1}],"last":0,"argumentWarnings":[` + warning + `]}`,
	} {
		reg := echoRegistry()
		ops.Add(reg, ops.Op[struct{}, out]{
			Spec:   ops.Spec{Name: "warn", ReadOnly: true},
			Handle: func(context.Context, *ops.Call, *struct{}) (*out, error) { return &out{Warnings: jsonx.Raw(own)}, nil },
		})
		if got, err := reg.Invoke(t.Context(), owner, "warn", jsonx.Raw(`{"x":1}`)); string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestSchemaUsesOnlyWhatEveryClientReads(t *testing.T) {
	op := echoRegistry().Lookup("echo")
	const want = `{"type":"object","properties":{"limit":{"type":"integer","minimum":1,"maximum":100},` +
		`"run_id":{"type":"string","description":"The run."},"execMode":{"type":"string","enum":["fast","slow"]},` +
		`"tags":{"type":"array","items":{"type":"string","enum":["a","b"]}},"params":{"type":"object"},"list":{"type":"array","items":{}},"value":{},` +
		`"steps":{"type":"array","items":{"type":"object","properties":{"id":{"type":"string","minLength":1},` +
		`"steps":{"type":"array","maxItems":2,"items":{"type":"object"}}},"required":["id"]}},` +
		`"files":{"type":"object","additionalProperties":{"type":"string"}},"at":{"type":"string","format":"date-time"},` +
		`"big":{"type":"integer"},"ratio":{"type":"number"},"on":{"type":"boolean"}}}`
	if got := op.InputSchema(); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := gjson.GetBytes(op.OutputSchema(), "properties.params").Raw; got != "{}" {
		t.Errorf("raw JSON in a reply may be anything, but has the schema %s", got)
	}
	if arg, ok := op.Argument("Tags"); !ok || arg.Name != "tags" || arg.Type != "array" || arg.Items != "string" || len(op.Arguments()) != 13 {
		t.Errorf("got %+v among %d", arg, len(op.Arguments()))
	}
}

func FuzzArguments(f *testing.F) {
	f.Add(`{"limit":5.0,"runId":"r","params":"{\"a\":1}","steps":[{"id":"s","steps":[{"x":1}]}],"files":{"a":"b"},"value":[1e400],"ratio":1}`)
	f.Add(`{"at":"2027-01-02T00:00:00Z","tags":["a"],"on":true,"\ud800":1,"list":"[]"}`)
	reg := echoRegistry()
	f.Fuzz(func(t *testing.T, args string) {
		reply, err := reg.Invoke(t.Context(), owner, "echo", jsonx.Raw(args))
		if err != nil && fault.As(err).Code != "invalid_arguments" || err == nil && !gjson.ValidBytes(reply) {
			t.Fatalf("got %s, %v", reply, err)
		}
	})
}
