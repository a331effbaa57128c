package definition

import (
	"slices"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// noValues is a run in which no path has a value.
type noValues struct{ Scope }

func (noValues) Tree(Root, string, string) *jsonx.Tree { return nil }
func (noValues) ItemName() string                      { return "" }

const formGate = "a: auto, gate: {choices: [approve, reject], form: {type: object, properties: {ticket: {type: string}}}}"

func readsForm(field string) string {
	return file("", formGate, "b: auto, depends_on: [a], handler: h, input_map: {t: gates.a.values."+field+"}")
}

func TestSlipsAreReported(t *testing.T) {
	for _, c := range []struct {
		source, want string
		refused      bool
	}{
		{readsForm("tiket"), `declares no field "tiket"`, false},
		{one("auto, repeat: {max: 2, when: steps.a.state != ok}"), "write a.state != ok", true},
		{file("", "a: auto", "b: guard, depends_on: [a], abort_unless: steps.a.ok"), "write a.ok", true},
		{file("", "steps: auto", "b: auto, depends_on: [steps], when: steps.ok"), "", false},
		{file("concurrency: {key: region}\nparams_schema: {type: object, properties: {region: {type: string}}}", "a: auto"), "write run.params.region", false},
	} {
		d, diagnostics := Load("w.yaml", []byte(c.source), nil)
		if (d == nil) != c.refused || !strings.Contains(strings.Join(diagnostics.Strings(), "\n"), c.want) {
			t.Errorf("%s\nwant %q, got %q", c.source, c.want, diagnostics.Strings())
		}
	}
}

func TestSlipInAFormFieldFailsTheStep(t *testing.T) {
	for field, fails := range map[string]bool{"tiket": true, "ticket": false} {
		d, _ := Load("w.yaml", []byte(readsForm(field)), nil)
		if err := d.Typo(d.Step("b"), noValues{}); (err != nil) != fails {
			t.Errorf("%s: %v", field, err)
		}
	}
}

func TestSlipInAPollFailsTheStep(t *testing.T) {
	for when, fails := range map[string]bool{"a.state != ok": true, "a.state > 1": true, "a.state": false, "a.state != null": false} {
		d := mustLoad(t, one("auto, handler: h, repeat: {max: 2, when: "+when+"}"), nil)
		if again, err := d.Repeats(d.Step("a"), noValues{}); again || (err != nil) != fails || fails && !strings.Contains(err.Message, "a.state has no value") {
			t.Errorf("%s: %v, %v", when, again, err)
		}
	}
}

func TestTuningIsNoChange(t *testing.T) {
	load := func(keys string) *Definition {
		return mustLoad(t, one("auto, handler: h, for_each: {in: run.params.list"+keys), nil)
	}
	was := load("}")
	for keys, changed := range map[string]bool{
		", tolerate: 5%, concurrency: 2}, retry: {max_attempts: 3}, timeout_seconds: 9, allow_failure: true": false,
		", batch: 2}": true,
	} {
		if slices.Contains(load(keys).Changed(was), true) != changed {
			t.Errorf("%s: want changed to be %v", keys, changed)
		}
	}
}
