package definition

import (
	"fmt"
	"strings"
	"testing"
)

const rootsHead = `id: w
name: W
version: 1
steps:
  scan: {description: S, execution: agent, input_schema: {type: object, additionalProperties: false, properties: {level: {type: string}}}}
  ask: {description: A, execution: auto, depends_on: [scan], gate: {choices: [approve, reject]}}
  side-by: {description: S, execution: auto}
  it:
    description: I
    execution: auto
    handler: h
    depends_on: [ask]
    `

func TestRegistrationChecksWhatIsRead(t *testing.T) {
	for keys, want := range map[string]string{
		`when: '${{ steps.scan.level == "high" and gates.ask.comment != vars.x }}'`:     "",
		`input_map: {a: 'n{{ run.id }}', b: errors.scan.code, c: '${{ pass }}'}`:        "",
		"for_each: {in: run.params.l, as: f}\n    input_map: {a: '${{ f.x + index }}'}": "",

		`when: '${{ steps.scan.levl == 1 }}'`:          `error 13:16 allows no field "levl"; did you mean "level"?`,
		`when: '${{ true and scan.level }}'`:           "error 13:25 write steps.scan.level",
		`when: '${{ 1 + * 2 }}'`:                       "error 13:20 unexpected token",
		`when: ${{ any(run.params.l, # > 1) }}`:        "error 13:14 in quotes",
		`when: '${{ steps["side-by"].x }}'`:            "error 13:16 add it to depends_on",
		`when: '${{ steps.side-by.x }}'`:               `error 13:16 write steps["side-by"]`,
		`when: '${{ steps.it.x }}'`:                    "error 13:16 has not finished",
		`when: '${{ gates.scan.choice == "a" }}'`:      "error 13:16 has no gate",
		`when: '${{ gates.ask.vote == "a" }}'`:         "error 13:16 has only choice",
		`when: '${{ previous.scan.level == "a" }}'`:    "error 13:16 same loop",
		`when: '${{ run.status == "failed" }}'`:        "error 13:16 only a finalizer",
		`input_map: {a: 'n{{ item }}'}`:                "error 13:20 only a step with for_each",
		`input_map: {a: item}`:                         "warning 13:20 only a step with for_each",
		`input_map: {a: 'id-${{ run.id }}'}`:           "warning 13:17 the $ before",
		`for_each: {in: '${{ item.l }}'}`:              "error 13:25 whole list",
		`for_each: {in: ['${{ run.id }}']}`:            "error 13:16 whole value",
		`for_each: {in: scan.level}`:                   "error 13:16 must be a list",
		"when: |\n      ${{ true and\n        nope }}": "error 15:1 a path starts with",
	} {
		_, diagnostics := Load("w.yaml", []byte(rootsHead+keys), nil)
		got, head, part := "", "", ""
		if len(diagnostics) > 0 {
			d := diagnostics[0]
			got = fmt.Sprintf("%s %d:%d %s", map[bool]string{true: "warning", false: "error"}[d.Warning], d.Line, d.Column, d.Message)
		}
		if words := strings.SplitN(want, " ", 3); want != "" {
			head, part = words[0]+" "+words[1]+" ", words[2]
		}
		if !strings.HasPrefix(got, head) || !strings.Contains(got, part) || want == "" && got != "" {
			t.Errorf("%s:\n got %s\nwant %s", keys, got, want)
		}
	}
}

func TestInstructionsFillInOnlyWhatTheStepHas(t *testing.T) {
	for step, want := range map[*Step]int{{}: 1, {ForEach: &ForEach{As: "file"}}: 3} {
		step.Instructions = "{{ file.name }} {{ item }} {{ pass }} {{ word }} {{ run.id }}"
		if got := len(step.InstructionsTemplate().expressions); got != want {
			t.Errorf("%d are filled in, want %d", got, want)
		}
	}
}
