package handler_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/connect/handler"
	"github.com/stepwell/stepwell/internal/connect/process"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

var input = handler.Input{Handler: "h", RunID: "r", Params: jsonx.Raw(`{"n":1}`)}

func expect(t *testing.T, r engine.Result, want string) {
	t.Helper()
	got := fmt.Sprintf("output=%s warn=%s abort=%s", string(r.Output), r.Warning, r.Abort)
	if r.Err != nil {
		got = fmt.Sprintf("%s retryable=%t %s", r.Err.Code, r.Err.Retryable, r.Err.Message)
	}
	if !strings.Contains(got, want) {
		t.Errorf("got %.300s, want %s", got, want)
	}
}

var replies = map[string]string{
	`{"data":{"b":12345678901234567890,"a":"<"}}`: `output={"b":12345678901234567890,"a":"<"}`,
	`{"data":[1]}`:                  `output={"data":[1]}`,
	"\n":                            "output={} ",
	`null`:                          "output={} ",
	`{"warn":{"message":"old"}}`:    "output={} warn=old",
	`{"abort":"stop","data":{}}`:    "output= warn= abort=stop",
	`{"abort":{}}`:                  "abort=(no message)",
	`{"error":{"retryable":true}}`:  "ENGINE_HANDLER_FAILED retryable=true",
	`{"error":{"message":"broke"}}`: `retryable=false Handler "h" failed: broke`,
	`{"count":1}`:                   `under "data"`,
	`{"data":{"a":1,"a":2}}`:        "one JSON object",
	"starting\n{}":                  "standard error",
}

func TestReplies(t *testing.T) {
	for reply, want := range replies {
		expect(t, input.Result([]byte(reply)), want)
	}
	expect(t, input.Result(make([]byte, handler.MaxReplyBytes+1)), "more than 4 MiB")
	expect(t, input.Result(fmt.Appendf(nil, `{"error":"%9000s"}`, "")), "a message of 9000 bytes")
}

func FuzzResult(f *testing.F) {
	for reply := range replies {
		f.Add([]byte(reply))
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		if r := input.Result(reply); r.Err == nil && r.Abort == "" && jsonx.Must(r.Output).Kind() != '{' {
			t.Errorf("the output is %s", r.Output)
		}
	})
}

func TestCommands(t *testing.T) {
	for script, want := range map[string]string{
		`echo noise >&2; printf '{"data":%s}' "$(cat)"`: `"params":{"n":1}`,
		`echo '{"data":{}}'; exit 3`:                    "exit status 3",
		`echo '{"error":"said why"}'; exit 1`:           "said why",
		`head -c 5000000 /dev/zero`:                     "more than 4 MiB",
	} {
		expect(t, handler.Command{Argv: []string{"sh", "-c", script}, Env: process.BaseEnv()}.Call(t.Context(), input, nil), want)
	}
}

func TestModules(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("node is not installed")
	}
	const echo, echoed = `({params}, context) => ({data: {n: params.n, run: context.run_id}})`, `output={"n":1,"run":"r"}`
	handlers := func(h string) string { return `export const handlers = {h: ` + h + `}` }
	for _, c := range []struct{ file, source, want string }{
		{"default.mjs", `export default {handlers: {h: {id: "other", execute: ` + echo + `}}}`, echoed},
		{"named #1.mjs", `console.log("{"); require_("node:fs").writeSync(1, "}"); setInterval(() => {}, 1000);` +
			`import {createRequire} from "node:module"; function require_(n) { return createRequire(import.meta.url)(n) }` + handlers(echo), echoed},
		{"plain.cjs", `module.exports = {handlers: {h: ` + echo + `}}`, echoed},
		{"compiled.cjs", `Object.defineProperty(exports, "__esModule", {value: true}); exports.default = {handlers: {h: ` + echo + `}}`, echoed},
		{"throws.mjs", handlers(`async () => { throw Object.assign(new Error("busy"), {retryable: true}) }`), `retryable=true Handler "h" failed: busy`},
		{"late.mjs", handlers(`() => new Promise(() => setTimeout(() => { throw new Error("late") }))`), "failed: late"},
		{"stuck.mjs", handlers(`() => new Promise(() => {})`), "without a reply"},
		{"bigint.mjs", handlers(`() => ({data: {n: 1n}})`), "BigInt"},
		{"typo.mjs", `export default {handler: {}}`, "exports no handlers"},
	} {
		t.Run(c.file, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, c.file), []byte(c.source), 0o600); err != nil {
				t.Fatal(err)
			}
			expect(t, handler.Modules{Paths: []string{c.file}, Dir: dir, Env: process.BaseEnv()}.Call(t.Context(), input, nil), c.want)
		})
	}
}

func TestAReplyMayHaveAByteOrderMarkAndStrayBytesAreFlagged(t *testing.T) {
	r := handler.Input{Handler: "h"}.Result([]byte("\uFEFF{\"data\":{\"name\":\"M\xfcller\"}}"))
	if string(r.Output) != "{\"name\":\"M\uFFFDller\"}" || r.Warning == "" {
		t.Errorf("got %+v", r)
	}
}
