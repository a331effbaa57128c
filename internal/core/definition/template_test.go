package definition

import (
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

var now = stamp.Of(time.Date(2027, 3, 5, 12, 30, 0, 0, time.UTC))

func TestFilters(t *testing.T) {
	const unresolved, date = "unresolved", `"2027-03-05T10:30:00+01:00"`
	used := map[string]bool{}
	for _, c := range []struct{ value, filters, want string }{
		{`null`, "default: 'a, b | c'", "a, b | c"}, {`null`, "default", ""}, {`0`, "default: x", "0"}, {`null`, "upper | default: it's", "it's"},
		{`"é"`, "upper", "É"}, {`"É"`, "lower", "é"}, {`" a "`, "trim", "a"}, {`"éa b"`, "capitalize", "Éa b"}, {`"it's a bC"`, "title", "It's A BC"},
		{`"a"`, "code", "`a`"}, {`"a\n\nb"`, "indent: 2", "  a\n\n  b"}, {`"a.b.c"`, "replace: ., ', '", "a, b, c"}, {`"a,b"`, "split: ',' | last", "b"},
		{`"one two three"`, "truncate: 9", "one two…"}, {`"ééé"`, "truncate: 2", "éé…"}, {`"abc"`, "truncate: 3", "abc"},
		{`["a",{"b": 1}]`, "bullets", "• a\n• {\"b\":1}"}, {`[]`, "bullets", unresolved}, {`[]`, "first | default: none", "none"},
		{`[1,2]`, "and_join", "1 and 2"}, {`[1,2,3]`, "and_join", "1, 2, and 3"}, {`[1,2]`, "join", "1, 2"}, {`[1,2]`, "join: ''", "12"},
		{`[{"k":1},{},2,{"k":"x"}]`, "pluck: k | join", "1, x"}, {`[1,2,3]`, "limit: 2 | count", "2"}, {`[null, 0 ]`, "compact | join", "0"},
		{`[[1,[2]],3]`, "flatten | join", "1, [2], 3"}, {`[9,"b",10]`, "sort | join", "10, 9, b"}, {`[1,"1",1]`, "unique | count", "2"},
		{`[0.1,0.2]`, "sum", "0.3"}, {`[1,"2"]`, "sum", unresolved}, {`[1]`, "sum | round", unresolved},
		{`2.5`, "round", "3"}, {`1.005`, "round: 2", "1.01"}, {`-0.2`, "round", "0"}, {`-9876.5`, "number_format: 2", "-9,876.50"},
		{`12345678901234567890`, "number_format", "12,345,678,901,234,567,890"}, {`0.256`, "percent: 1", "25.6%"},
		{`-1.5`, "floor", "-2"}, {`-1.5`, "ceil", "-1"}, {`-1.50`, "abs", "1.5"}, {`45900`, "duration", "45s"}, {`3665000`, "duration", "61m 5s"},
		{`1e999999999`, "round", unresolved}, {`1`, "round: 999999999", unresolved}, {`1`, "upper | default: x", unresolved}, {`null`, "upper", unresolved},
		{`true`, "yesno: a", "yes"}, {`false`, "yesno: on, off", "off"},
		{date, "date", "Mar 5, 2027"}, {date, "date: long", "March 5, 2027"}, {date, "date: iso", "2027-03-05"}, {date, "date: time", "09:30"},
		{date, "date: datetime", "Mar 5, 2027, 09:30"}, {`"soon"`, "date", unresolved}, {date, "from_now", "3 hours ago"},
		{`"2027-03-07T12:30"`, "from_now", "in 2 days"}, {`"2027-03-04T12:00:00Z"`, "from_now", "yesterday"}, {`"2027-03-05T12:29:59Z"`, "from_now", "1 second ago"},
	} {
		template := parseTemplate("{{ run.params.v | " + c.filters + " }}")
		got, err := new(Definition).Render(template, scope{"params": `{"v":` + c.value + `}`}, now)
		if err != nil && got == "" {
			got = unresolved
		}
		if got != c.want {
			t.Errorf("%s | %s: got %q, want %q", c.value, c.filters, got, c.want)
		}
		for _, call := range template.expressions[0].calls {
			used[call.name] = true
		}
	}
	if len(used) != 34 || len(filters()) != 34 {
		t.Errorf("tested %d of %d filters, want 34", len(used), len(filters()))
	}
}

func TestRender(t *testing.T) {
	d := &Definition{Context: map[string]string{"a.b": "{{ run.params.on }}"}}
	for _, c := range []struct{ text, want, code string }{
		{"{{{run.params.on}}} {{ }} {{ a", "{true} {{ }} {{ a", ""},
		{"{{ context.resources.a.l }} {{ context.resources.a.none }} {{ context.resources.a.nil }}", "[\n  {\n    \"k\": 1\n  }\n] [] null", ""},
		{"{{ context.resources.a.big }} {{ context.resources.$settlement.a.failed }}", "9007199254740993 false", ""},
		{"{{ workflow.context.a.b }} {{ workflow.context.a.b.raw }}", "<a.b>\n{{ run.params.on }}\n</a.b> {{ run.params.on }}", ""},
		{"{{ context.resources.a.l.length }}", "1", ""},
		{"{{ run.params.* }} {{ run.params.@this }}", "star 2", ""},
		{"{{run.params.l.#}} {{run.params.o?}} {{ run.params.on }}", "  true", "GATE_MESSAGE_UNRESOLVABLE"},
		{"{{ run.params.on | shout }} {{ x }}", " ", "FILTER_UNKNOWN"},
	} {
		got, err := d.Render(parseTemplate(c.text), sample, now)
		if got != c.want || (err == nil) != (c.code == "") || err != nil && fault.As(err).Code != c.code {
			t.Errorf("%s: got %q, %v", c.text, got, err)
		}
	}
	if got, err := d.Render(nil, sample, now); got != "" || err != nil {
		t.Errorf("nil gave %q, %v", got, err)
	}
	if got := parseTemplate("{{ w | upper }}/{{ gone }}/{{ l.0.k }}").Display(sample.Tree(RootSteps, "a", "").Raw, now); got != "LOW//1" {
		t.Errorf("display gave %q", got)
	}
}

func TestRenderedTextIsCapped(t *testing.T) {
	deep := strings.Repeat("[", 5000) + strings.Repeat("1,", 100_000) + "1" + strings.Repeat("]", 5000)
	output := jsonx.Raw(`{"s":"` + strings.Repeat("é", 300_000) + `","deep":` + deep + `}`)
	for _, text := range []string{strings.Repeat("{{ s }}", 5), "{{ s" + strings.Repeat(" | replace: é, éééééééééé", 12) + " }}", "{{ deep }}"} {
		got := parseTemplate(text).Display(output, now)
		if len(got) > maxRenderedBytes+len(truncationNote) || !strings.HasSuffix(got, truncationNote) {
			t.Errorf("%.30s gave %d bytes", text, len(got))
		}
	}
}

func FuzzTemplate(f *testing.F) {
	for _, name := range filterNames() {
		f.Add("a {{ run.params.v | "+name+": 2, 'b' }}", `{"v":["a b",1.5,null]}`)
		f.Add("{{ run.params.v | first | "+name+" }}", `{"v":[-1.5e3]}`)
	}
	f.Fuzz(func(t *testing.T, text, params string) {
		if !jsonx.Raw(params).IsValid() {
			return
		}
		got, err := new(Definition).Render(parseTemplate(text), scope{"params": params}, now)
		if !strings.Contains(text, "{{") && got != text || err != nil && fault.As(err) == nil {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
