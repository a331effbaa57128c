package definition

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const header = "id: w\nname: W\nversion: 1\n"

// file writes a workflow from top-level lines and steps given as "name: keys".
func file(top string, steps ...string) string {
	source := header + top + "\nsteps:\n"
	for _, step := range steps {
		name, keys, _ := strings.Cut(step, ": ")
		source += fmt.Sprintf("  %s: {description: d, execution: %s}\n", name, keys)
	}
	return source
}

func one(keys string) string { return file("", "a: "+keys) }

func gated(keys string) string { return one("auto, trust: human_confirmed, gate: {" + keys + "}") }

func hooked(keys string) string { return file("trigger: {type: webhook, "+keys+"}", "a: auto") }

func after(keys string) string {
	return file("",
		"a: agent, trust: human_reviewed, input_schema: {type: object, additionalProperties: false, properties: {level: {enum: [low, high]}}}",
		"b: "+keys+", depends_on: [a]")
}

func reader(files map[string]string) func(string) ([]byte, error) {
	return func(rel string) ([]byte, error) {
		if rel == "locked.md" {
			return nil, fs.ErrPermission
		}
		if text, ok := files[rel]; ok {
			return []byte(text), nil
		}
		return nil, fs.ErrNotExist
	}
}

func mustLoad(t testing.TB, source string, files map[string]string) *Definition {
	t.Helper()
	d, diagnostics := Load("w.yaml", []byte(source), reader(files))
	if len(diagnostics) > 0 {
		t.Fatal(strings.Join(diagnostics.Strings(), "\n"))
	}
	return d
}

func wantJSON(t *testing.T, got any, want string) {
	t.Helper()
	if text := string(jsonx.Must(got)); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func TestLoadRefuses(t *testing.T) {
	const strict = "agent, structured_output: strict, input_schema: "
	const template = "templates: {t: {params: {p: {required: true}}, steps: {s: {description: d, execution: auto}}}}\n"
	for _, c := range []struct{ source, want string }{
		{"", "must be a map"},
		{header, "steps is required"},
		{header + "steps: {}", "at least one step"},
		{header + "steps: {a: }", "steps.a is empty"},
		{header + "steps: {a: {execution: auto}}", "steps.a.description is required"},
		{strings.Replace(one("auto"), "version: 1", "version: v1", 1), "version must be a number"},
		{strings.Replace(one("auto"), "id: w", "id: 12", 1), "put it in quotes"},
		{file("descr_ption: x", "a: auto"), `did you mean "description"`},
		{file("x-realm-a: 1", "a: auto"), "is reserved"},
		{file("extensions: /x.js", "a: auto"), "relative"},
		{file("context_wrapper: html", "a: auto"), "not one of xml"},
		{file("params_schema:", "a: auto"), "must be a map"},
		{file("services: {s: {}}", "a: auto"), "services.s.adapter is required"},
		{file("services: {s: {adapter: http, url: x}}", "a: auto"), "unknown key services.s.url"},
		{file("services: {s: {adapter: http, rate_limit: {burst: 2}}}", "a: auto"), "needs requests_per_second"},
		{file("services: {s: {adapter: http}}", "a: auto, uses_service: s, config: {x: 1}"), "cannot go with uses_service"},
		{file("mcp_servers: [&m {id: m, transport: stdio, command: c}, *m]", "a: auto"), "used twice"},
		{file("workflow_context: {a.raw: {source: {path: ok.md}}}", "a: auto"), "not end in .raw"},
		{file("workflow_context: {a: {source: {path: ./x/../gone.md}}}", "a: auto"), "file gone.md, which does not exist"},
		{file("workflow_context: {a: {source: {path: locked.md}}}", "a: auto"), "locked.md, which cannot be read"},
		{file("workflow_context: {a: {source: {path: latin1.md}}}", "a: auto"), "not UTF-8"},
		{file("workflow_context: {a: {source: {path: /a.md}}}", "a: auto"), "must be relative"},
		{file("", "run: auto"), "reserved"},
		{one("manual"), "not one of auto"},
		{one("auto, depend_on: []"), `did you mean "depends_on"`},
		{one("auto, depends_on: [b]"), `unknown step "b"`},
		{one("auto, depends_on: b"), "must be a list"},
		{one("auto, trigger_rule: any"), "not one of all_success"},
		{one("auto, trust: engine_managed"), "a service's trust"},
		{one("auto, uses_service: s"), "not under services"},
		{one("auto, timeout_seconds: 1.5"), "whole number"},
		{one("auto, timeout_seconds: 9223372036854775807"), "whole number"},
		{one("auto, retry: {max_attempts: 0}"), "whole number"},
		{one("auto, retry: {on_timeout: true}"), "needs idempotent"},
		{one("auto, output_schema: {}"), "not allowed with execution: auto"},
		{one("agent, idempotent: true"), "not allowed with execution: agent"},
		{one("agent, agent_profile: x"), "profiles/x.md"},
		{one("agent, tools: ['m:t'], input_schema: {}"), "not under mcp_servers"},
		{one("agent, tool_timeout: 5"), "needs tools"},
		{one("agent, validation_exhaustion: {mode: default}"), "default_output is required"},
		{one("agent, output_schema: {type: object, required: [x]}, validation_exhaustion: {mode: default, default_output: {}}"), "does not fit"},
		{one("agent, structured_output: strict"), "needs input_schema"},
		{one(strict + "{type: object}"), "additionalProperties: false"},
		{one(strict + "{type: object, additionalProperties: false, properties: {n: {type: number, minimum: 0}}}"), "does not allow minimum"},
		{one(strict + "{type: object, additionalProperties: false, properties: {n: {$ref: '#'}}}"), "recursive"},
		{one("guard"), "abort_unless is required"},
		{one("finalizer, handler: h, on_outcome: always"), "not a finalizer"},
		{file("", "a: auto", "f: finalizer, on_outcome: fail"), "handler is required"},
		{file("", "a: auto", "f: finalizer, handler: h, on_outcome: [never]"), "not one of complete"},
		{file("", "a: auto, depends_on: [f]", "f: finalizer, handler: h, on_outcome: fail"), "names the finalizer"},
		{one("auto, when: []"), "at least one"},
		{one("auto, when: 'b.x == 1'"), "b is not in depends_on"},
		{one("auto, when: context.resources.b.x"), "start the path"},
		{one("auto, preconditions: 'b.x == 1'"), "must be a list"},
		{one("auto, preconditions: ['$settlement.b.failed == false']"), "b is not in depends_on"},
		{after("auto, preconditions: [a.level]"), "needs a comparison"},
		{after("auto, when: '$settlement.a.failed == true'"), "use all_done"},
		{one("auto, input_map: {x: 1}"), "{$literal: 1}"},
		{one("auto, input_map: {x: {}}"), "must be a path"},
		{one("auto, input_map: {x: {$literal: 1, y: run.params}}"), "alone"},
		{one("auto, input_map: " + strings.Repeat("{x: ", 12) + "run.params" + strings.Repeat("}", 12)), "more than 10"},
		{gated("choices: []"), "at least one"},
		{gated("timeout_seconds: 1, on_expiry: settle_default"), "default_choice is required"},
		{gated("timeout_seconds: 1, on_expiry: settle_default, default_choice: ok"), "not one of approve, reject"},
		{gated("approvers: [a, b, a], quorum: 3"), "lists only 2"},
		{gated("approver: [a]"), `did you mean "approvers"`},
		{gated("Quorom: 2"), `did you mean "quorum"`},
		{header + "steps: {u: {use_template: t, prefix: p}}", "unknown template"},
		{header + template + "steps: {u: {use_template: t, params: {p: 1}}}", "prefix is required"},
		{header + template + "steps: {u: {use_template: t, prefix: p}}", `needs "p"`},
		{header + template + "steps: {u: &u {use_template: t, prefix: p, params: {p: 1}}, v: *u}", `duplicate key "p_s"`},
		{hooked(""), "auth is required"},
		{hooked("auth: {mode: github}"), "secret_from is required"},
		{hooked("auth: {mode: github, secret_from: S, header: h}"), "unknown key trigger.auth.header"},
		{hooked("auth: {mode: none}, filter: {path: body.a, header: h, value: x}"), "exactly one"},
		{hooked("auth: {mode: none}, dedup: {id_from: body.id, ttl_minutes: 10081}"), "1 to 10080"},
	} {
		d, diagnostics := Load("w.yaml", []byte(c.source), reader(map[string]string{"ok.md": "", "latin1.md": "caf\xe9"}))
		if got := diagnostics.Errors(); d != nil || len(got) != 1 || !strings.Contains(got[0].Message, c.want) {
			t.Errorf("%s\ngot %q, want one error with %q", c.source, got.Strings(), c.want)
		}
	}
}

func TestLoadWarns(t *testing.T) {
	for _, c := range []struct{ source, codes string }{
		{one("auto, handler: h, timeout_seconds: 5, retry: {attempts: 2}"), "UNKNOWN_RETRY_KEY"},
		{one("auto, handler: h, retry: {max_attempts: 2}"), "RETRY_NO_TIMEOUT"},
		{one("auto, handler: h, timeout_seconds: 5, idempotent: true, retry: {on_timeout: true}"), "ON_TIMEOUT_SINGLE_ATTEMPT"},
		{one("auto, handler: h, timeout_seconds: 5, retry: {total_timeout_seconds: 4}"), "TOTAL_TIMEOUT_BELOW_ATTEMPT"},
		{one("agent, retry: {total_timeout_seconds: 4}"), "RETRY_INERT_NON_AUTO TOTAL_TIMEOUT_NON_AUTO"},
		{one("agent, input_schema: {}, output_schema: {}"), "DUAL_SCHEMA_DECLARED"},
		{one("agent, input_schema: {}, validation_exhaustion: {limit: 1}"), "UNKNOWN_VALIDATION_EXHAUSTION_KEY"},
		{one("agent, input_schema: {}, validation_exhaustion: {default_output: {}}"), "DEAD_VALIDATION_EXHAUSTION_CONFIG"},
		{one("agent, input_schema: {minLength: 1}"), "SCHEMA_STRICT_ADVISORY"},
		{one("agent, input_schema: {type: [string, number]}"), "SCHEMA_STRICT_ADVISORY"},
		{file("services: {s: {adapter: http}}", "a: auto, uses_service: s, timeout_seconds: 841"), "TIMEOUT_ABOVE_WORKER_LIMIT"},
		{gated("title: x"), "UNKNOWN_GATE_KEY"},
		{one("auto, gate: {ask: before}"), codeDeadGate},
		{gated("choices: approve"), codeDeadGate},
		{gated("on_expiry: abort"), codeDeadGate},
		{gated("default_choice: approve"), codeDeadGate},
		{gated("timeout_seconds: 5, reminder_seconds: 5"), codeDeadGate},
		{gated("resolution_messages: {aprove: x}"), codeDeadGate},
		{gated("message: '{{ context.resources.a.x }}'"), ""},
		{one("agent, prompt: '{{ context.resources.a.x }}'"), codePath},
		{one("agent, prompt: '{{ context.resources.z.x }} {{ params.x }} {{ workflow.context.c }}'"), "PATH_UNRESOLVABLE PATH_UNRESOLVABLE PATH_UNRESOLVABLE"},
		{file("", "a: agent, prompt: '{{ context.resources.b }}'", "b: auto, depends_on: [a]"), codePath},
		{one("agent, prompt: '{{ run.params.x | uper }}'"), codeFilter},
		{one("agent, prompt: '{{ run.params.x | count | round }}'"), "FILTER_MISUSED"},
		{one("agent, prompt: '{{ run.params.x | truncate }}'"), "FILTER_MISUSED"},
		{one("agent, display: '{{ run.params.x }}'"), codePath},
		{one("auto, handler: h, input_map: {x: hello}"), codePath},
		{one("guard, abort_unless: run.params.ok"), codePath},
		{after("auto, when: a.levl == low"), codePath},
		{after("auto, when: a.level == medium"), "CHOICE_NOT_OFFERED"},
		{after("auto, when: a.choice == approved"), "CHOICE_NOT_OFFERED"},
		{after("auto, when: $settlement.a.faild"), codePath},
		{after("auto, when: [a.choice == approve, a.level != null, a.level == low, run.params.x]"), ""},
	} {
		d, diagnostics := Load("w.yaml", []byte(c.source), nil)
		var codes []string
		for _, w := range diagnostics.Warnings() {
			codes = append(codes, w.Code)
		}
		if d == nil || strings.Join(codes, " ") != c.codes {
			t.Errorf("%s\ngot %q %q, want %s", c.source, codes, diagnostics.Strings(), c.codes)
		}
	}
}

func TestProblemsAreListedTogetherByLine(t *testing.T) {
	_, diagnostics := Load("w.yaml", []byte(header+`steps:
  a:
    description: d
    execution: agent
    depends_on: [nowhere]
    prompt: |
      Fine: {{ run.params.x }}
      Not: {{ run.params.x | shout }}
    input_schema:
      type: object
      properties:
        x: {typ: string}
colour: red
`), nil)
	var lines []int
	for _, d := range diagnostics {
		lines = append(lines, d.Line)
	}
	if !slices.Equal(lines, []int{8, 11, 15, 16}) || !strings.HasPrefix(diagnostics[0].String(), "w.yaml:8: steps.a.depends_on") {
		t.Errorf("got %q", diagnostics.Strings())
	}
}

func TestDefaultsAreAppliedAndInertKeysDropped(t *testing.T) {
	const start = `{"name":"a","description":"d","execution":`
	for keys, want := range map[string]string{
		"auto, uses_service: s, handler: h, timeout_seconds: 5, retry: {}": `"auto","trigger_rule":"all_success","uses_service":"s",` +
			`"service_method":"fetch","operation":"a","timeout_seconds":5,"retry":{"max_attempts":1,"backoff":"fixed"}}`,
		"agent, uses_service: s, handler: h, config: {a: 1}": `"agent","trigger_rule":"all_success","validation_exhaustion":{"threshold":6}}`,
		"finalizer, handler: h, on_outcome: fail, prompt: p": `"finalizer","trigger_rule":"all_success","handler":"h","on_outcome":["fail"]}`,
		"auto, trust: human_reviewed, gate: {reminder_seconds: 9}": `"auto","trigger_rule":"all_success",` +
			`"gate":{"choices":["approve","reject"],"reminder_seconds":9,"reminder_max":3,"quorum":1}}`,
	} {
		d, _ := Load("w.yaml", []byte(file("services: {s: {adapter: http}}", "a: "+keys, "b: auto")), nil)
		wantJSON(t, d.Step("a"), start+want)
	}
	d := mustLoad(t, one("agent, trust: human_confirmed, input_schema: {type: object, properties: {choice: {enum: [go, stop]}}}"), nil)
	wantJSON(t, d.Step("a").Gate.Choices, `["go","stop"]`)
}

func TestTrigger(t *testing.T) {
	d := mustLoad(t, hooked(`auth: {mode: hmac, secret_from: S, header: X-Sig}, dedup: {id_from: headers.X-Id},
  filter: {all: [{header: X-Event, value: push}, {path: body.n, value: [a, b]}]}, params_map: {z: body.z, a: body.a}`), nil)
	wantJSON(t, d.Trigger, `{"type":"webhook","path":"/w",`+
		`"auth":{"mode":"hmac","secret_from":"S","header":"x-sig","algorithm":"sha256","encoding":"hex","max_age_seconds":300},`+
		`"filter":[{"path":"headers.x-event","values":["push"]},{"path":"body.n","values":["a","b"]}],`+
		`"dedup":{"id_from":"headers.x-id","ttl_minutes":60,"on_missing_id":"skip"},`+
		`"params_map":[{"name":"z","path":"body.z"},{"name":"a","path":"body.a"}]}`)
}

const templated = header + `templates:
  pair:
    params: {topic: {required: true}, tone: {default: dry}}
    steps:
      ask: {description: '{{ topic }}, {{tone}}', execution: agent, prompt: '{{ topic }} {{ run.params.x }}'}
      keep: {description: d, execution: auto, depends_on: ['{{ prefix }}_ask']}
steps:
  one: {use_template: pair, prefix: p, params: {topic: 7}}
  two: {use_template: pair, prefix: q, params: {topic: t}}
  q_keep: {description: mine, execution: auto}
`

func TestStepTemplates(t *testing.T) {
	var got []string
	for _, s := range mustLoad(t, templated, nil).Steps {
		got = append(got, fmt.Sprint(s.Name, "|", s.Description, "|", s.Prompt.String(), "|", s.DependsOn))
	}
	wantJSON(t, got, `["p_ask|7, dry|7 {{ run.params.x }}|[]","p_keep|d||[p_ask]","q_ask|t, dry|t {{ run.params.x }}|[]","q_keep|mine||[]"]`)
}

func TestIncludedFilesIgnoreByteOrderMarksAndCRLF(t *testing.T) {
	source := file("profiles_dir: ../p\nworkflow_context: {rules: {source: {path: ./r.md}}}", "a: agent, agent_profile: x")
	for _, text := range []string{"a\nb\n", "\ufeffa\r\nb\r\n", "\xff\xfea\x00\n\x00b\x00\n\x00"} {
		d := mustLoad(t, source, map[string]string{"../p/x.md": text, "r.md": text, "schema.json": "{}"})
		wantJSON(t, d.Profiles, `{"x":"a\nb\n"}`)
		wantJSON(t, d.Context, `{"rules":"a\nb\n","schema":"{}"}`)
	}
}

func checkRoundTrip(t *testing.T, d *Definition) *Definition {
	t.Helper()
	stored := jsonx.Must(d)
	back, err := Decode(stored)
	if err != nil || !bytes.Equal(jsonx.Must(back), stored) {
		t.Fatalf("%s does not survive a round trip: %v", stored, err)
	}
	return back
}

func TestDecodeRestoresADefinition(t *testing.T) {
	d := checkRoundTrip(t, mustLoad(t, after("auto, handler: h, when: a.choice == approve, input_map: {z: {$literal: 12345678901234567890}, a: run.params}"), nil))
	a, b := d.Step("a"), d.Step("b")
	wantJSON(t, []any{a.Feeds, a.ChoiceRead, b.Index, b.Needs, b.ChoiceRead}, `[[1],true,1,[0],false]`)
	input, _ := b.InputMap.Resolve(scope{"params": `{"x":"<"}`})
	wantJSON(t, input, `{"z":12345678901234567890,"a":{"x":"<"}}`)
	if got := a.InputSchema.Validate(jsonx.Raw(`{"x":1}`)); len(got) != 1 {
		t.Errorf("got %v", got)
	}
	for _, damaged := range []string{`{`, `{"steps":[null]}`, `{"steps":[{"name":"a","depends_on":["b"]}]}`} {
		if _, err := Decode([]byte(damaged)); err == nil {
			t.Errorf("%s was accepted", damaged)
		}
	}
}

func chain(n int) string {
	var source strings.Builder
	source.WriteString(file("", "s0: auto"))
	for i := 1; i < n; i++ {
		fmt.Fprintf(&source, "  s%d: {description: d, execution: agent, depends_on: [s%d], prompt: '{{ context.resources.s0.x }}', input_schema: {type: object}}\n", i, i-1)
	}
	return source.String()
}

func TestStepLimit(t *testing.T) {
	if d := mustLoad(t, chain(maxSteps), nil); len(d.Steps) != maxSteps {
		t.Errorf("got %d steps", len(d.Steps))
	}
	if _, diagnostics := Load("w.yaml", []byte(chain(maxSteps+1)), nil); len(diagnostics) != 1 || diagnostics[0].Code != codeLimit {
		t.Errorf("got %v", diagnostics)
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, n := range []int{100, 1000, 5000} {
		source := chain(n)
		b.Run(fmt.Sprint(n, "-steps"), func(b *testing.B) {
			for b.Loop() {
				mustLoad(b, source, nil)
			}
		})
	}
}

func TestCorpus(t *testing.T) {
	const corpus = "../../../../shared/corpus/"
	if _, err := os.Stat(corpus + "realm"); err != nil {
		t.Skip("the corpus is absent")
	}
	for _, c := range []struct{ folder, file, supplied, want string }{
		{file: "reference-run.yaml"},
		{folder: "realm/03-incident-response/"},
		{folder: "realm/06-ticket-router/"},
		{folder: "realm/08-pr-review/"},
		{folder: "realm/05-parallel-code-review/", supplied: "guidelines/reviewer-guidelines.md"},
		{folder: "realm/05-parallel-code-review/", want: "guidelines/reviewer-guidelines.md"},
		{folder: "realm/01-code-reviewer/", want: "workflow.yaml:32: steps.read_diff.trust"},
	} {
		if c.file == "" {
			c.file = "workflow.yaml"
		}
		source, err := os.ReadFile(corpus + c.folder + c.file)
		if err != nil {
			t.Fatal(err)
		}
		d, diagnostics := Load(c.file, source, func(rel string) ([]byte, error) {
			if rel == c.supplied {
				return []byte("Be brief."), nil
			}
			return os.ReadFile(corpus + c.folder + rel)
		})
		if c.want == "" && len(diagnostics) == 0 {
			checkRoundTrip(t, d)
		} else if c.want == "" || d != nil || len(diagnostics) != 1 || !strings.Contains(diagnostics[0].String(), c.want) {
			t.Errorf("%s%s: got %q, want %q", c.folder, c.file, diagnostics.Strings(), c.want)
		}
	}
}

func TestManualExamplesLoad(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/workflows.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := strings.Split(strings.ReplaceAll(string(page), "\r\n", "\n"), "```yaml\nid:")[1:]
	if len(examples) == 0 {
		t.Fatal("the page has no whole workflow")
	}
	for _, example := range examples {
		source, _, _ := strings.Cut(example, "```")
		mustLoad(t, "id:"+source, nil)
	}
}

func FuzzLoad(f *testing.F) {
	for _, seed := range []string{
		templated, aliased, after("guard, abort_unless: a.level == low"), gated("choices: [yes, no], quorum: 2"),
		hooked("auth: {mode: none}, filter: {path: body.a, value: x}"), one("auto, input_map: {a: {b: {$literal: [1]}}}"),
		one("agent, structured_output: strict, input_schema: {type: object, $defs: {a: {pattern: a+}}, properties: {a: {$ref: '#/$defs/a'}}}"),
		`{"id":"w","name":"w","version":1,"steps":{"a":{"description":"d","execution":"auto"}}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		d, diagnostics := Load("w.yaml", []byte(source), nil)
		if (d == nil) != (len(diagnostics.Errors()) > 0) {
			t.Fatalf("definition %v with %v", d, diagnostics)
		}
		if d != nil {
			checkRoundTrip(t, d)
		}
	})
}
