package artifacts_test

import (
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/testkit"
)

// send makes a request without a token.
func send(t *testing.T, method, url, body string, status int) (http.Header, string) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	testkit.Must(t, err)
	response, err := http.DefaultClient.Do(r)
	testkit.Must(t, err)
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	testkit.Must(t, err)
	if response.StatusCode != status {
		t.Fatalf("%s %s: got %d %.300s, want %d", method, url, response.StatusCode, got, status)
	}
	return response.Header, string(got)
}

// promise asks for an upload link, with the name as the idempotency key.
func (h *hub) promise(name, data string) testkit.Reply {
	h.t.Helper()
	return h.put(`"name":%[1]q,"idempotencyKey":%[1]q,"sizeBytes":%d,"sha256":%q`, name, len(data), digest(data))
}

// published counts the run's artifacts without settling any upload.
func (h *hub) published() int {
	list, _, err := h.Artifacts.OfRun(h.t.Context(), &ops.Call{Tx: h.Backends.DB.Begin()}, h.run, 10)
	testkit.Must(h.t, err)
	return len(list)
}

func TestUploadByLink(t *testing.T) {
	h := start(t)
	const name, data = `../"é"; x.html`, "<script>"
	put := h.promise(name, data)
	url := put.Get("upload.url").Str
	for _, wrong := range []string{data[1:], data + "x", strings.ToUpper(data)} {
		send(t, "PUT", url, wrong, 400)
	}
	send(t, "GET", url, "", 403)
	h.download(put, false).Want("code=upload_pending")
	h.list().Want("artifacts=[]")

	send(t, "PUT", url, data, 200)
	if h.published() != 1 {
		t.Error("the upload did not publish the artifact")
	}
	send(t, "PUT", url, data, 409)
	h.promise(name, data).Want("[artifact.id,upload]=" + "[" + put.Get("artifact.id").Raw + "]")

	url = h.download(put, false).Get("downloadUrl").Str
	header, body := send(t, "GET", url, "", 200)
	kind, params, err := mime.ParseMediaType(header.Get("Content-Disposition"))
	if err != nil || kind != "attachment" || params["filename"] != `.._"é"; x.html` || header.Get("X-Content-Type-Options") != "nosniff" || body != data {
		t.Errorf("got %q with %v", body, header)
	}
	other := h.put(`"name":"other","content":""`).Get("artifact.id").Str
	send(t, "GET", strings.Replace(url, put.Get("artifact.id").Str, other, 1), "", 403)
	send(t, "GET", strings.Replace(url, "expires=", "expires=1", 1), "", 403)
	send(t, "PUT", url, data, 403)
	h.Clock.Advance(15 * time.Minute)
	send(t, "GET", url, "", 403)
}

func TestAReplayGetsAFreshLink(t *testing.T) {
	h := start(t)
	first := h.promise("f", "data")
	h.Clock.Advance(time.Hour)
	h.Tick(t)
	send(t, "PUT", first.Get("upload.url").Str, "data", 403)
	send(t, "PUT", h.promise("f", "data").Get("upload.url").Str, "data", 200)
	h.list().Want("artifacts.#.id=" + "[" + first.Get("artifact.id").Raw + "]")
}

func TestAnUploadOutlastsTheRequestDeadlines(t *testing.T) {
	h := start(t)
	data := strings.Repeat("x", 8<<20)
	url := h.promise("f", data).Get("upload.url").Str
	ended, cancel := context.WithCancel(t.Context())
	defer cancel()
	w := &deadlines{ResponseRecorder: httptest.NewRecorder(), onSet: cancel}
	h.Handler().ServeHTTP(w, httptest.NewRequestWithContext(ended, "PUT", url, strings.NewReader(data)))
	if w.Code != 200 || min(time.Until(w.read), time.Until(w.write)) < time.Hour {
		t.Errorf("got %d %s, with deadlines %v and %v", w.Code, w.Body, w.read, w.write)
	}
}

type deadlines struct {
	*httptest.ResponseRecorder
	read, write time.Time
	onSet       func()
}

func (d *deadlines) SetReadDeadline(t time.Time) error  { d.read = t; d.onSet(); return nil }
func (d *deadlines) SetWriteDeadline(t time.Time) error { d.write = t; return nil }

func TestWithoutHTTPFilesHavePaths(t *testing.T) {
	h := start(t)
	call := func(tool, format string, args ...any) testkit.Reply {
		reply, err := h.Registry.Invoke(t.Context(), ops.Origin{Caller: ops.Owner, Channel: "cli"}, tool, jsonx.Raw(fmt.Sprintf(format, args...)))
		testkit.Must(t, err)
		return testkit.JSON(t, reply)
	}
	upload := func(data string) (put testkit.Reply, inbox string) {
		put = call("put_artifact", `{"runId":%q,"name":"f","sizeBytes":4,"sha256":%q}`, h.run, digest("data"))
		testkit.Must(t, os.WriteFile(put.Get("upload.path").Str, []byte(data), 0o600))
		return put, filepath.Dir(put.Get("upload.path").Str)
	}
	whole, wholeInbox := upload("data")
	abandoned, abandonedInbox := upload("da")
	h.Tick(t)
	if h.published() != 1 {
		t.Error("the scheduler did not publish exactly the whole file")
	}
	if got, err := os.ReadFile(call("download_artifact", `{"id":%s}`, whole.Get("artifact.id").Raw).Get("path").Str); string(got) != "data" {
		t.Errorf("got %q, %v", got, err)
	}

	h.promise("late", "data")
	h.Clock.Advance(24 * time.Hour)
	h.Tick(t)
	h.download(abandoned, false).Want("code=artifact_not_found")
	h.promise("late", "data").Want("code=link_expired")
	for _, inbox := range []string{wholeInbox, abandonedInbox} {
		if _, err := os.Stat(inbox); err == nil {
			t.Errorf("%s is left", inbox)
		}
	}
}

func TestAnUploadThatHoldsASecretIsDeleted(t *testing.T) {
	h := start(t)
	h.Do(t, "set_secret", `{"key":"PASSWORD","value":"hunter2-hunter2"}`)
	// The value lies across two of the parts in which a file is searched.
	padding := strings.Repeat("\x00", 4<<20-5)
	put := h.promise("leaky", padding+"hunter2-hunter2")
	for range 2 {
		if _, body := send(t, "PUT", put.Get("upload.url").Str, padding+"hunter2-hunter2", 400); !strings.Contains(body, "PASSWORD") {
			t.Error(body)
		}
	}
	h.download(put, false).Want("code=holds_secret")
	if _, _, err := h.Backends.DB.Blobs.Open(t.Context(), "artifacts/"+h.run+"/"+put.Get("artifact.id").Str); err == nil || h.published() != 0 {
		t.Error("the bytes were kept")
	}
	send(t, "PUT", h.promise("clean", padding).Get("upload.url").Str, padding, 200)
}
