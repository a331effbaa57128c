package app_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/testkit"
)

// planted is valid as a name, a slug and a digest, so that few arguments turn it away for its form.
const planted = "c0ffee5eedc0ffee5eedc0ffee5eed0123456789"

// plantings yields value once for each place that schema allows text in, with text in that place.
func plantings(schema gjson.Result, value jsonx.Raw, text jsonx.Raw) (all []jsonx.Raw) {
	switch schema.Get("type").Str {
	case "string":
		return []jsonx.Raw{text}
	case "array":
		var first jsonx.Raw
		if item := gjson.GetBytes(value, "0"); item.Exists() {
			first = jsonx.Raw(item.Raw)
		}
		for _, item := range plantings(schema.Get("items"), first, text) {
			all = append(all, jsonx.Must([]jsonx.Raw{item}))
		}
	case "object", "":
		if !schema.Get("properties").Exists() {
			return []jsonx.Raw{jsonx.Set(value, "title", text), jsonx.Set(value, gjson.ParseBytes(text).Str, text)}
		}
		for _, name := range schema.Get("required").Array() {
			if jsonx.Member(value, name.Str) == nil && schema.Get("properties."+name.Str+".type").Str == "string" {
				value = jsonx.Set(value, name.Str, jsonx.Must("sample"))
			}
		}
		all = append(all, jsonx.Set(value, gjson.ParseBytes(text).Str, text))
		for name, member := range schema.Get("properties").ForEach {
			for _, inner := range plantings(member, jsonx.Member(value, name.Str), text) {
				all = append(all, jsonx.Set(bytes.Clone(value), name.Str, inner))
			}
		}
	}
	return all
}

// rehearsal sees every write, and lets none through, so each call meets the same state.
type rehearsal struct {
	store.Backend
	seen bytes.Buffer
}

func (r *rehearsal) Commit(_ context.Context, writes []store.Write) error {
	for _, w := range writes {
		fmt.Fprintf(&r.seen, "%s %s %s\n", w.Item.Key, w.Item.Indexes, w.Item.Data)
	}
	return nil
}

func TestNoArgumentOfAnyOperationLetsASecretIn(t *testing.T) {
	eachOperation(t, func(t *testing.T, w *world, op *ops.Operation) {
		sample := w.sample(t, op)
		if got := w.Do(t, "set_secret", `{"key":"PLANTED","value":"`+planted+`"}`); !got.Get("created").Bool() {
			t.Fatal(got.Raw)
		}
		stage := &rehearsal{Backend: w.Backends.DB.Backend}
		w.Backends.DB.Backend = stage
		ctx := ops.WithLogger(t.Context(), slog.New(slog.NewTextHandler(&stage.seen, nil)))
		for _, args := range plantings(gjson.ParseBytes(op.FullInputSchema()), sample, jsonx.Must(planted)) {
			reply, err := w.Registry.Invoke(ctx, ops.Origin{Caller: ops.Owner, NoWait: true}, op.Name, args)
			if err != nil {
				reply = ops.ErrorBody(fault.As(err))
			}
			stage.seen.Write(reply)
			if at := bytes.Index(stage.seen.Bytes(), []byte(planted[:16])); at >= 0 {
				t.Errorf("%.300s\nleaks in: %s", args, stage.seen.Bytes()[max(0, at-200):at+16])
			}
			stage.seen.Reset()
		}
		if folder, ok := w.Backends.DB.Blobs.(interface{ Path(string) string }); ok {
			expectNowhere(t, strings.TrimSuffix(folder.Path("x"), "x"), planted[:16])
		}
	})
}

func expectNowhere(t *testing.T, dir, text string) {
	t.Helper()
	files := os.DirFS(dir)
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, path)
		if bytes.Contains(content, []byte(text)) {
			t.Errorf("%s holds the secret", path)
		}
		return err
	})
	if err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
}

func TestATraceIsRedactedBeforeItIsCutAlsoForASecretThatAnotherProcessSetLater(t *testing.T) {
	home := t.TempDir()
	hub, other := testkit.New(t, testkit.Live(), testkit.WithHome(home)), testkit.New(t, testkit.Live(), testkit.WithHome(home))
	hub.Register(t, noteSource)
	run := hub.Do(t, "start_run", `{"workflow_id":"note"}`).Get("run_id").Raw
	value := planted + planted
	other.Do(t, "set_secret", `{"key":"VENDOR_KEY","value":"`+value+`"}`)

	answer := `{"run_id":` + run + `,"command":"write",`
	for _, params := range []string{`{"a":"` + value + `"}`, `"{\"a\":\"` + value + `\"}"`} {
		if got := hub.Do(t, "execute_step", answer+`"params":`+params+`}`); !strings.Contains(got.Raw, "the secret VENDOR_KEY") {
			t.Errorf("an answer that holds the value: %s", got.Raw)
		}
	}
	hub.Do(t, "execute_step", `%s"params":{},"trace":[{"event":"ran","data":{"cmd":%q}},{"event":%q}]}`,
		answer, strings.Repeat("x", 460)+value, strings.Repeat("x", 60)+value)
	if got := hub.Do(t, "export_run", `{"runId":`+run+`}`).Raw; strings.Count(got, "x[redacted:secret]") != 2 {
		t.Errorf("the export: %s", got)
	}
	expectNowhere(t, home, planted[:16])
}

func TestNamesThatAreOlderThanASecretStillWork(t *testing.T) {
	w := newWorld(t)
	source := strings.NewReplacer("id: note", "id: frankfurt", "write", "to_frankfurt").Replace(noteSource)
	w.Register(t, source)
	w.Do(t, "set_secret", `{"key":"REGION","value":"frankfurt"}`)
	w.Register(t, source)
	run := w.Do(t, "start_run", `{"workflow_id":"frankfurt"}`).Get("run_id").Raw
	if got := w.Do(t, "execute_step", `{"run_id":`+run+`,"command":"to_frankfurt","params":{}}`); !got.Get("gate.gate_id").Exists() {
		t.Error(got.Raw)
	}
}
