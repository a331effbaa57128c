package blobtest

import (
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/storage/blob"
)

const promised = "the promised bytes"

func promise() blob.Sum {
	return blob.Sum{Size: int64(len(promised)), SHA256: sha256.Sum256([]byte(promised))}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, s blob.Store, key string, want bool) {
	t.Helper()
	got, err := blob.Read(t.Context(), s, key)
	if want && string(got) != promised || !want && !errors.Is(err, blob.ErrNotFound) {
		t.Errorf("read %q: got %q, %v; want it stored = %v", key, got, err, want)
	}
}

func runFolder(t *testing.T, s blob.Folder) {
	ctx := t.Context()
	wrong := []string{promised[1:], strings.ToUpper(promised), promised + "!"}
	for _, data := range wrong {
		if err := s.Receive(ctx, "in/sent", strings.NewReader(data), promise()); !errors.Is(err, blob.ErrMismatch) {
			t.Errorf("receive %q: got %v, want ErrMismatch", data, err)
		}
		holds(t, s, "in/sent", false)
	}
	must(t, s.Receive(ctx, "in/sent", strings.NewReader(promised), promise()))
	if got, err := os.ReadFile(s.Path("in/sent")); string(got) != promised {
		t.Errorf("the file holds %q, %v", got, err)
	}

	path, err := s.Invite("in/copied")
	must(t, err)
	must(t, s.Collect(ctx, "in/copied", promise()))
	for _, data := range append(wrong, promised) {
		must(t, os.WriteFile(path, []byte(data), 0o600))
		must(t, s.Collect(ctx, "in/copied", promise()))
		holds(t, s, "in/copied", data == promised)
		if _, err := os.Stat(path); err != nil && len(data) < len(promised) {
			t.Error("a file that is still being written was dropped")
		}
	}
	must(t, s.ClearInbox("in/copied"))
	holds(t, s, "in/copied", true)
	if _, err := os.Stat(path); err == nil {
		t.Error("the inbox is still there")
	}
}

// The emulators check neither signatures nor checksums, and moto sets no reply headers,
// so runSigner checks that each link asks S3 for those.
func runSigner(t *testing.T, s blob.Signer) {
	send := func(method, link, body string, headers map[string]string) (int, string) {
		r, err := http.NewRequestWithContext(t.Context(), method, link, strings.NewReader(body))
		must(t, err)
		for name, value := range headers {
			r.Header.Set(name, value)
		}
		response, err := http.DefaultClient.Do(r)
		must(t, err)
		defer response.Body.Close()
		got, err := io.ReadAll(response.Body)
		must(t, err)
		return response.StatusCode, string(got)
	}
	link, headers, err := s.SignPut(t.Context(), "signed/file", promise(), time.Minute)
	must(t, err)
	for _, name := range []string{"Content-Length", "If-None-Match", "X-Amz-Checksum-Sha256"} {
		if _, signed, _ := strings.Cut(link, "X-Amz-SignedHeaders="); headers[name] == "" || !strings.Contains(signed, strings.ToLower(name)) {
			t.Errorf("%s is not signed in %s with %v", name, link, headers)
		}
	}
	for _, want := range []int{http.StatusOK, http.StatusPreconditionFailed} {
		if status, body := send(http.MethodPut, link, promised, headers); status != want {
			t.Errorf("put: got %d %s, want %d", status, body, want)
		}
	}
	holds(t, s, "signed/file", true)
	rest, err := s.OpenAt(t.Context(), "signed/file", 3)
	must(t, err)
	defer rest.Close()
	if got, err := io.ReadAll(rest); string(got) != promised[3:] {
		t.Errorf("from an offset: got %q, %v", got, err)
	}

	const disposition = `attachment; filename="a b.txt"`
	link, err = s.SignGet(t.Context(), "signed/file", "application/pdf", disposition, time.Minute)
	must(t, err)
	if _, body := send(http.MethodGet, link, "", nil); body != promised {
		t.Errorf("get: got %q", body)
	}
	parsed, err := url.Parse(link)
	must(t, err)
	if q := parsed.Query(); q.Get("response-content-type") != "application/pdf" || q.Get("response-content-disposition") != disposition {
		t.Errorf("%s does not set the reply's headers", link)
	}
}
