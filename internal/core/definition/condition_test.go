package definition

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// scope holds JSON under "params", a step's name, or "$" and a step's name.
type scope map[string]string

func (scope) ItemName() string { return "" }

func (scope) Now() stamp.Time { return 1_800_000_000_000 }

func (s scope) Tree(root Root, name, _ string) *jsonx.Tree {
	keys := map[Root]string{RootParams: "params", RootSteps: name, RootSettlement: "$" + name}
	if text, ok := s[keys[root]]; ok {
		return jsonx.NewTree(jsonx.Raw(text))
	}
	return nil
}

var sample = scope{
	"params": `{"on":true,"*":"star","a|b":1,"@this":2,"l":[1,2]}`,
	"a":      `{"n":2,"zero":0,"s":"x == y and z","w":"Low","num":"2","nil":null,"word":"null","empty":"","l":[{"k":1}],"none":[],"big":9007199254740993}`,
	"text":   `"{\"n\":1}"`,
	"$a":     `{"failed":false}`,
}

func TestConditions(t *testing.T) {
	// Each want is the outcome as a when, a precondition and a guard: True, False or Error.
	for text, want := range map[string]string{
		"a.n == 2": "TTT", "a.n==2.0": "TTT", "a.n != 2": "FFF", "a.n >= 2": "TTT", "a.n > 2": "FFF", "a.n <= 1": "FFF", "a.n < 2.5": "TTT",
		"a.n == '2'": "FFF", "a.num == 2": "FFF", "a.num != 2": "TTT", "a.num > 1": "FFE", "a.n > x": "FFE",
		"a.w == Low": "TTT", "a.w == low": "FFF", `a.s == "x == y and z"`: "TTT", "a.empty == ''": "TTT",
		"a.n": "TTT", "a.zero": "FFF", "a.empty": "FFF", "a.nil": "FFF", "a.none": "TTT", "a.gone": "FFE",
		"a.gone != 1": "FFE", "a.gone == null": "TFE", "a.gone != null": "FFE", "b.x == 1": "FFE",
		"a.nil == null": "TTT", "a.nil != null": "FFF", "a.word == null": "FFF", "a.n != null": "TTT",
		"a.l.0.k == 1": "TTT", "a.l.1.k == 1": "FFE", "text.n == 1": "FFE",
		"a.big == 9007199254740992": "FFF", "a.big > 9007199254740992": "TTT", "a.n < 1e999999999": "TTT",
		"$settlement.a.failed == false": "TTT", "run.params.on == true": "TFE",
	} {
		c, err := parseCondition(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		letter := map[bool]string{true: "T", false: "F"}
		got := letter[c.When(sample).Passed] + letter[c.Precondition(sample).Passed]
		if result, err := c.Guard(sample); err != nil {
			got += "E"
		} else {
			got += letter[result.Passed]
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestConditionReportsItsValue(t *testing.T) {
	c, _ := parseCondition("a.l.0 == 1")
	wantJSON(t, c.When(sample), `{"condition":"a.l.0 == 1","present":true,"value":{"k":1},"passed":false}`)
	wantJSON(t, c.When(scope{}), `{"condition":"a.l.0 == 1","present":false,"passed":false}`)
}

func TestMalformedConditionsAreRefused(t *testing.T) {
	for _, text := range []string{
		"", " ", "a and b", "a == 1 or b", "a == 'x' and b == 'y'", "a < 1 < 2", "a = 1", "a === 1", "a ==", "== 1", "1a", "a[0]", "!a", "a == 'x",
	} {
		if _, err := parseCondition(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestInputMapOmitsWhatIsMissing(t *testing.T) {
	m := InputMap{raw: jsonx.Raw(`{"z":"context.resources.a.nil","gone":"run.params.x","m":{"f":"context.resources.$settlement.a.failed"},"l":{"$literal":null}}`)}
	input, _ := m.Resolve(sample)
	wantJSON(t, input, `{"z":null,"m":{"f":false},"l":null}`)
}

func FuzzCondition(f *testing.F) {
	for _, seed := range []string{"a.n >= 2", "a.s == 'x'", "$settlement.a.failed", "a.l.0 != null"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parseCondition(text)
		if err != nil {
			return
		}
		guard, err := c.Guard(sample)
		if when := c.When(sample); when.Present != when.Value.IsValid() {
			t.Fatalf("got %+v", when)
		}
		if guard.Passed != c.Precondition(sample).Passed {
			t.Fatalf("a guard (%v) and a precondition disagree", err)
		}
	})
}

// kept is a Scope whose params are remembered, as the engine's are.
type kept struct {
	scope
	params *jsonx.Tree
}

func (k kept) Tree(Root, string, string) *jsonx.Tree { return k.params }

func TestReadingBesideAListDoesNotCostItsSize(t *testing.T) {
	list := strings.Repeat(`{"n":1},`, 100_000)
	s := kept{params: jsonx.NewTree(jsonx.Raw(`{"body":{"list":[` + list + `{"n":2}],"repo":"r"}}`))}
	m := InputMap{raw: jsonx.Raw(`{"a":"run.params.body.repo","b":"${{ run.params.body.list[-1].n + len(run.params.body.list) }}","c":"{{ run.params.body.list.100000.n }}"}`)}
	var before, after runtime.MemStats
	for range 2 {
		runtime.ReadMemStats(&before)
		input, _ := m.Resolve(s)
		runtime.ReadMemStats(&after)
		wantJSON(t, input, `{"a":"r","b":100003,"c":"2"}`)
	}
	if used := int(after.TotalAlloc - before.TotalAlloc); used > len(list)/10 {
		t.Fatalf("the second input took %d bytes", used)
	}
}
