package definition

import (
	"strings"
	"testing"
)

func TestGatesThatCouldNotBeAnsweredAreRefused(t *testing.T) {
	for gate, want := range map[string]string{
		"form: {type: object}":                                          "fields under properties",
		"form: {properties: {a: {type: object}}}":                       `the field "a"`,
		"form: {properties: {a: {type: array, items: {type: string}}}}": `the field "a"`,
		"form: {required: [b], properties: {a: {type: string}}}":        `requires "b"`,
		"blocks: step":                       "run, branch",
		"approvers: [ana, run.params.boss]":  "one path or expression",
		"approvers: '{{ run.params.boss }}'": "one path or expression",
		"form: {required: [a], properties: {a: {type: string}}}, timeout_seconds: 5, on_expiry: settle_default, default_choice: approve": "without the values",
	} {
		_, diagnostics := Load("w.yaml", []byte(gated(gate)), nil)
		if got := strings.Join(diagnostics.Strings(), "\n"); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", gate, got, want)
		}
	}
}
