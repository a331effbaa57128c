package definition

import (
	"strings"
	"testing"
)

func TestWaitsAreChecked(t *testing.T) {
	const called = "b: wait, depends_on: [a], wait: {callback: true}"
	for source, want := range map[string]string{
		one("wait"):           "wait is required",
		one("wait, wait: {}"): "exactly one of",
		one("wait, wait: {seconds: 1, event: e}"):                                                         "exactly one of",
		one("wait, wait: {seconds: -1}"):                                                                  "number of seconds",
		one("wait, wait: {seconds: 31622401}"):                                                            "which is a year",
		one("wait, wait: {seconds: 1h}"):                                                                  "number of seconds",
		one("wait, wait: {until: '2030-01-01T09:00:00'}"):                                                 "with an offset",
		one("wait, wait: {event: []}"):                                                                    "a list of up to 20",
		one("wait, wait: {event: [a, run.params.b]}"):                                                     "fixed names",
		one("wait, wait: {seconds: 1, key: k}"):                                                           "needs event",
		one("wait, wait: {event: e, key: 'o-{{ run.params.id }}'}"):                                       "is not a template",
		one("wait, wait: {event: e}, for_each: {in: run.params.list}"):                                    "not allowed with execution: wait",
		one("auto, wait: {seconds: 1}"):                                                                   "it is for wait steps",
		file("", `a: auto, handler: h, when: '${{ callbacks.b != "" }}'`, called):                         "is a credential",
		file("output: {to: callbacks.b}", "a: auto", called):                                              "is a credential",
		file("", "a: auto", called):                                                                       "nobody is given",
		file("", "a: agent, prompt: '{{ callbacks.b }}'", called):                                         "is a credential",
		file("", "a: auto, handler: h, input_map: {to: callbacks.a}", called):                             "does not have wait",
		file("", "a: auto, handler: h, input_map: {to: callbacks.c}", called):                             "no such step",
		file("", "a: auto", called, "c: auto, depends_on: [b], handler: h, input_map: {to: callbacks.b}"): "is over before",
	} {
		if _, diagnostics := Load("w.yaml", []byte(source), nil); !strings.Contains(strings.Join(diagnostics.Strings(), "\n"), want) {
			t.Errorf("%s\nwant %q, got %q", source, want, diagnostics.Strings())
		}
	}
}
