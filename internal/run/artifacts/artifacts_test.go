package artifacts_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

// hub is a server with one run.
type hub struct {
	*testkit.Hub
	t   *testing.T
	run string
}

func start(t *testing.T) *hub {
	t.Parallel()
	h := &hub{t: t}
	h.Hub = testkit.New(t, testkit.WithWorker())
	h.Artifacts.InlineCap = 1 << 10
	h.Register(t, testkit.Workflow("w", "steps: {a: {description: Write., execution: agent}}"))
	h.run = h.Do(t, "start_run", `{"workflow_id":"w","params":{}}`).Get("run_id").Str
	return h
}

// put calls put_artifact with the given members besides the run's id.
func (h *hub) put(format string, args ...any) testkit.Reply {
	h.t.Helper()
	return h.Do(h.t, "put_artifact", `{"runId":%q,%s}`, h.run, fmt.Sprintf(format, args...))
}

func (h *hub) download(put testkit.Reply, inlineBinary bool) testkit.Reply {
	h.t.Helper()
	return h.Do(h.t, "download_artifact", `{"id":%q,"inlineBinary":%t}`, put.Get("artifact.id").Str, inlineBinary)
}

func (h *hub) list() testkit.Reply {
	h.t.Helper()
	return h.Do(h.t, "get_run_artifacts", `{"runId":%q}`, h.run)
}

func digest(data string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(data))) }
func encode(data string) string { return base64.StdEncoding.EncodeToString([]byte(data)) }

func TestTwoArtifactsWithOneName(t *testing.T) {
	h := start(t)
	contents := []string{"first <é>", "", "third"}
	var puts []testkit.Reply
	for _, content := range contents {
		puts = append(puts, h.put(`"name":"report.md","content":%q`, content))
	}
	for i, content := range contents {
		h.download(puts[i], false).Want("[encoding,content,sha256]=" + fmt.Sprintf(`["utf-8",%q,%q]`, content, digest(content)))
		h.list().Want(fmt.Sprint("artifacts.", i, ".downloadUrl") + "=" + h.URL + "/api/artifacts/" + puts[i].Get("artifact.id").Str + "/download")
	}
	h.Do(t, "verify_run", `{"runId":%q}`, h.run).Want("valid=true")
}

func TestWhatIsInline(t *testing.T) {
	h := start(t)
	full := strings.Repeat("x", h.Artifacts.InlineCap)
	for _, c := range []struct {
		mimeType, data string
		inlineBinary   bool
		encoding       string
	}{
		{"text/csv; charset=utf-8", full, false, "utf-8"},
		{"text/plain", full + "x", true, ""},
		{"application/ld+json", "{}", false, "utf-8"},
		{"application/x-yaml", "a: 1", true, "utf-8"},
		{"text/plain", "\xff", false, ""},
		{"image/png", "\x89PNG", false, ""},
		{"image/png", "\x89PNG", true, "base64"},
		{"image/png", full + "x", true, ""},
	} {
		got := h.download(h.put(`"name":"f","mimeType":%q,"contentBase64":%q`, c.mimeType, encode(c.data)), c.inlineBinary)
		got.Want("encoding=" + c.encoding)
		switch c.encoding {
		case "utf-8":
			got.Want("content=" + c.data)
		case "base64":
			got.Want("data=" + encode(c.data))
		default:
			if _, body := send(t, "GET", got.Get("downloadUrl").Str, "", 200); body != c.data {
				t.Errorf("%s: the link gave other bytes", c.mimeType)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	h := start(t)
	promise := `"name":"f","sizeBytes":%d,"sha256":%q`
	for members, status := range map[string]string{
		`"name":"f"`:                                                                   "400",
		`"name":"f","sizeBytes":1`:                                                     "400",
		`"name":"f","content":"","contentBase64":""`:                                   "400",
		`"name":"f","contentBase64":"?"`:                                               "400",
		`"name":"a\r\nb","content":""`:                                                 "400",
		`"name":"f","content":"","mimeType":"text"`:                                    "400",
		`"name":"f","content":"a","sha256":"` + digest("b") + `"`:                      "400",
		`"name":"f","content":"","metadata":{"a":"` + strings.Repeat("x", 5000) + `"}`: "413",
		fmt.Sprintf(promise, 1, "abc"):                                                 "400",
		fmt.Sprintf(promise, 1<<30+1, digest("")):                                      "413",
	} {
		h.put("%s", members).Want("status=" + status)
	}
	h.list().Want("artifacts=[]")
	h.Do(t, "download_artifact", `{"artifactId":"none"}`).Want("code=artifact_not_found")
	h.run = "none"
	for _, reply := range []testkit.Reply{h.list(), h.put(`"name":"f","content":""`), h.put(promise, 0, digest(""))} {
		reply.Want("code=run_not_found")
	}
}

func TestSecretsAreRedactedBeforeHashing(t *testing.T) {
	h := start(t)
	const secret, mask = "hunter2-hunter2", "[redacted:secret]"
	h.Do(t, "set_secret", `{"key":"PASSWORD","value":"`+secret+`"}`).Want("error=")
	put := h.put(`"name":%[1]q,"content":%[1]q,"metadata":{"a":%[1]q}`, secret)
	h.download(put, false).Want("[name,content,metadata.a,sha256]=" + fmt.Sprintf(`[%[1]q,%[1]q,%[1]q,%q]`, mask, digest(mask)))
	h.put(`"name":"f","mimeType":"application/json","contentBase64":%q`, encode(secret)).Want("artifact.sha256=" + digest(mask))
	h.put(`"name":"f","contentBase64":%q`, encode(secret)).Want("artifact.sha256=" + digest(mask))
	h.put(`"name":"f","contentBase64":%q`, encode("\x00"+secret)).Want(`[code,secrets]=["holds_secret",["PASSWORD"]]`)
	h.put(`"name":"f","contentBase64":%q`, encode("\x00\xff")).Want("artifact.sha256=" + digest("\x00\xff"))
}

func TestSearch(t *testing.T) {
	h := start(t)
	h.put(`"name":"Otter.txt","content":""`)
	h.put(`"name":"b","content":"otter"`)
	h.put(`"name":"c","content":"","metadata":{"of":"otters"}`)
	h.promise("otter", "never sent")
	page := h.Do(t, "search_artifacts", `{"q":"OTTER","limit":1}`)
	page.Want(`artifacts.#.name=["c"]`)
	page = h.Do(t, "search_artifacts", `{"query":"OTTER","cursor":%q}`, page.Get("nextCursor").Str)
	page.Want(`artifacts.#.name=["Otter.txt"]`)
}

func TestRacingPutsWithKeys(t *testing.T) {
	h := start(t)
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			args := fmt.Sprintf(`{"runId":%q,"name":"f","content":"x","idempotencyKey":"key-%d"}`, h.run, i/2)
			if reply, err := h.Try(t, "put_artifact", args); !reply.Get("artifact").Exists() {
				t.Error(reply, err)
			}
		})
	}
	wg.Wait()
	h.list().Want("artifacts.#=4")
}
