package perform_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/app/workers"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/testkit"
)

const echoing = `
id: echo
name: Echo
version: 1
services: {api: {adapter: api, trust: engine_delivered}}
steps:
  good: {description: Echo., execution: auto, uses_service: api, operation: good}
  bad: {description: Echo in an error., execution: auto, uses_service: api, operation: bad, depends_on: [good]}
`

func TestAPlantedSecretIsUsedAndAppearsNowhere(t *testing.T) {
	heard := make(chan string, 10)
	service := testkit.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		sent, padding := r.Header.Get("X-Keys"), strings.Repeat("x", 500_000)
		heard <- sent
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/bad" {
			w.WriteHeader(http.StatusBadRequest)
			padding = ""
		}
		fmt.Fprintf(w, `{%q:%q,"padding":%q}`, sent, sent, padding)
	})
	home := t.TempDir()
	dir := testkit.Folder(t,
		"workflow.yaml", echoing,
		".env", "STORED=shadowed\nLOCAL=planted-local\n",
		"stepwell.yaml", `{workflows: [workflow.yaml], adapters: {api: {use: http, config: {base_url: "`+service.URL+`", headers: {X-Keys: "${secret:STORED} ${secret:LOCAL}"}}}}}`,
	)
	hub := testkit.New(t, testkit.WithProject(dir), testkit.WithHome(home))
	var seen bytes.Buffer
	ctx := ops.WithLogger(t.Context(), slog.New(slog.NewTextHandler(&seen, &slog.HandlerOptions{Level: slog.LevelDebug})))
	call := func(tool, args string) jsonx.Raw {
		reply, err := hub.Registry.Invoke(ctx, ops.Origin{Caller: ops.Owner, NoWait: true}, tool, jsonx.Raw(args))
		if err != nil {
			t.Fatal(err)
		}
		seen.Write(reply)
		return reply
	}
	run := func(params string) string {
		id := jsonx.Member(call("start_run", `{"workflow_id":"echo","params":`+params+`}`), "run_id")
		if err := workers.Finish(ctx, hub.App); err != nil {
			t.Fatal(err)
		}
		return string(call("get_run_state", `{"include_steps":true,"run_id":`+string(id)+`}`)) + string(call("export_run", `{"runId":`+string(id)+`}`))
	}

	call("set_secret", `{"key":"STORED","value":"planted-stored","idempotencyKey":"k"}`)
	if state := run(`{"secretNames":["LOCAL"]}`); len(heard) > 0 || !strings.Contains(state, "leaves out the secret STORED") {
		t.Errorf("a narrowed run: %.2000s", state)
	}
	if state := run(`{}`); len(heard) != 2 || <-heard != "planted-stored planted-local" || !strings.Contains(state, secrets.Redacted) {
		t.Errorf("a full run: %.2000s", state)
	}
	call("list_secrets", `{}`)
	call("get_audit_log", `{}`)
	if strings.Contains(seen.String(), "planted-") {
		t.Error("a reply or the log holds a secret")
	}
	data := os.DirFS(home)
	err := fs.WalkDir(data, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(data, path)
		if bytes.Contains(content, []byte("planted-")) {
			t.Errorf("%s holds a secret", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
