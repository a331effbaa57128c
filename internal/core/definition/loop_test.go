package definition

import (
	"slices"
	"strings"
	"testing"
)

func TestLoopsAndListsThatAreRefused(t *testing.T) {
	const when = "when: run.params.on"
	back := func(name, after, from string) string {
		return name + ": auto, depends_on: [" + after + "], repeat: {from: " + from + ", max: 2, " + when + "}"
	}
	each := func(keys string) string { return one("auto, for_each: {in: run.params.list, " + keys + "}") }
	for source, want := range map[string]string{
		file("", "a: auto", "b: auto, depends_on: [a]", back("c", "b", "a"), back("d", "c", "b")): "neither loop lies inside the other",
		file("", "a: auto", back("b", "a", "a"), back("c", "a", "a")):                             "neither loop lies inside the other",
		file("", "a: auto", back("b", "a", "nowhere")):                                            `goes back to "nowhere"`,
		file("", "a: auto", back("b", "a", "c"), "c: auto, depends_on: [b]"):                      `goes back to "c"`,
		file("", "a: auto", "x: auto", back("b", "a", "x")):                                       `goes back to "x"`,
		one("auto, repeat: {" + when + "}"):                                                       "max",
		one("auto, repeat: {max: 0, " + when + "}"):                                               "max",
		one("auto, repeat: {max: 10001, " + when + "}"):                                           "max",
		one("auto, repeat: {max: 2}"):                                                             "when",
		one("auto, repeat: {max: 2, on_max: stop, " + when + "}"):                                 "on_max",
		one("auto, repeat: {max: 2, delay_seconds: -1, " + when + "}"):                            "delay_seconds",
		one("auto, gate: {choices: [approve, reject]}, repeat: {max: 2}"):                         "no choice that asks for rework",
		one("finalizer, handler: h, on_outcome: always, repeat: {max: 2, " + when + "}"):          "repeat",
		one("guard, abort_unless: a.b, for_each: {in: run.params.list}"):                          "for_each",
		one("auto, for_each: {concurrency: 2}"):                                                   "in",
		each("concurrency: 1001"):                                                                 "concurrency",
		each("concurrency: 0"):                                                                    "concurrency",
		each("batch: 0"):                                                                          "batch",
		each("as: steps"):                                                                         "no root has",
		each("as: 1st"):                                                                           "no root has",
		each("tolerate: 101%"):                                                                    "percentage",
		each("tolerate: some"):                                                                    "percentage",
		each("tolerate: 0.1"):                                                                     "tolerate",
	} {
		if d, diagnostics := Load("w.yaml", []byte(source), nil); d != nil || !strings.Contains(strings.Join(diagnostics.Strings(), "\n"), want) {
			t.Errorf("%s\nwant %q, got %q", source, want, diagnostics.Strings())
		}
	}
}

func TestABodyIsWhatLiesBetween(t *testing.T) {
	d, diagnostics := Load("w.yaml", []byte(file("", "before: auto", "a: auto, depends_on: [before]", "left: auto, depends_on: [a]", "right: auto, depends_on: [a]",
		"out: auto, depends_on: [a]", "z: auto, depends_on: [left, right, before], repeat: {from: a, max: 2, when: run.params.on}")), nil)
	if d == nil {
		t.Fatal(diagnostics.Strings())
	}
	if body := d.Step("z").Repeat.Body; !slices.Equal(body, []int{1, 2, 3, 5}) || !slices.Equal(d.Step("out").Awaits, []int{5}) {
		t.Errorf("the body is %v, and the step outside awaits %v", body, d.Step("out").Awaits)
	}
}
