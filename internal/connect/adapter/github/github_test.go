package github_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/adapter/github"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit/githubtest"
)

const (
	repo = "example/ledger"
	pull = `{"repo":"example/ledger","pr_number":7}`
)

type fixture struct {
	*githubtest.Server
	t       *testing.T
	adapter adapter.Adapter
}

func start(t *testing.T) fixture {
	t.Helper()
	f := fixture{Server: githubtest.New(t), t: t}
	f.AddPull(repo, 7, "Fix totals", githubtest.File{Name: "a.go", Patch: "+a"}, githubtest.File{Name: "logo.png"})
	f.open(f.URL)
	return f
}

func (f *fixture) open(base string) {
	var err error
	if f.adapter, err = github.New(fmt.Appendf(nil, `{"base_url":%q,"auth":{"token":%q}}`, base, f.Token)); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) call(operation, params string) (jsonx.Raw, error) {
	method := map[string]string{"get": "fetch", "post": "create", "apply": "create", "set": "update"}[strings.Split(operation, "_")[0]]
	return f.adapter.Call(f.t.Context(), adapter.Request{Method: method, Operation: operation, Params: jsonx.Raw(params)})
}

// expect checks the part of the output at a gjson path.
func (f *fixture) expect(operation, params, path, want string) {
	f.t.Helper()
	output, err := f.call(operation, params)
	if got := gjson.GetBytes(output, path).String(); err != nil || got != want {
		f.t.Errorf("%s: %s = %.300s, %v; want %.300s", operation, path, got, err, want)
	}
}

func (f *fixture) expectFault(operation, params, code, text string) fault.Error {
	f.t.Helper()
	_, err := f.call(operation, params)
	got := fault.As(err)
	if got == nil || got.Code != code || !strings.Contains(got.Message, text) || strings.Contains(got.Message, f.Token) {
		f.t.Fatalf("%s %s: got %#v, want %s with %q", operation, params, err, code, text)
	}
	return *got
}

func TestDiff(t *testing.T) {
	f := start(t)
	f.expect("get_pr_diff", pull, "[pr_title,base_branch,files_changed,repo]", `["Fix totals","main",["a.go","logo.png"],"example/ledger"]`)
	f.expect("get_pr_diff", pull, "diff_text", "--- a.go\n+a\n\n--- logo.png\n(GitHub gives no patch: the file is binary, empty, only renamed, or too large)")
	f.expectFault("get_pr_diff", `{"repo":"example/ledger","pr_number":8}`, "SERVICE_HTTP_4XX", "404")
}

func TestDiffShowsRenamesAndDeletions(t *testing.T) {
	f := start(t)
	f.AddPull(repo, 7, "Move", githubtest.File{Name: "new.go", Patch: "+n", Status: "renamed", Previous: "old.go"},
		githubtest.File{Name: "gone.go", Patch: "-g", Status: "removed"}, githubtest.File{Name: "a.go", Patch: "+a", Status: "modified"})
	f.expect("get_pr_diff", pull, "diff_text", "--- new.go\n(renamed from old.go)\n+n\n\n--- gone.go\n(removed)\n-g\n\n--- a.go\n+a")
}

func TestListsComeWholeOrNotAtAll(t *testing.T) {
	f := start(t)
	files := slices.Repeat([]githubtest.File{{Name: "f", Patch: "+"}}, 3001)
	f.AddPull(repo, 7, "Large", files[:250]...)
	for i := range 205 {
		f.AddComment(repo, 7, "reporter", fmt.Sprint(i))
		f.AddReviewComment(repo, 7, "f", i+1, "reviewer", fmt.Sprint(i))
	}
	f.expect("get_pr_diff", pull, "files_changed.#", "250")
	f.expect("get_pr_review_comments", pull, "204", `{"file":"f","line":205,"author":"reviewer","body":"204"}`)
	f.expect("get_issue_comments", `{"repo":"example/ledger","issue_number":"7"}`, "204", `{"author":"reporter","body":"204","created_at":"2027-01-01T00:00:00Z"}`)

	f.AddPull(repo, 7, "Too many", files...)
	f.expectFault("get_pr_diff", pull, "SERVICE_RESPONSE_INVALID", "3001 files")
	f.AddPull(repo, 7, "Too long", slices.Repeat([]githubtest.File{{Name: "f", Patch: strings.Repeat("+", 30_000)}}, 200)...)
	f.expectFault("get_pr_diff", pull, "SERVICE_RESPONSE_INVALID", "4 MiB")

	pageBefore := func(next string) githubtest.Reply {
		return githubtest.Reply{Status: 200, Body: "[]", Header: http.Header{"Link": {"<" + next + `>; rel="next"`}}}
	}
	f.Queue(slices.Repeat([]githubtest.Reply{pageBefore(f.URL + "/again")}, 100)...)
	f.expectFault("get_pr_diff", pull, "SERVICE_RESPONSE_INVALID", "100 pages")
	elsewhere := githubtest.New(t)
	f.Queue(pageBefore(elsewhere.URL))
	f.expectFault("get_pr_diff", pull, "SERVICE_RESPONSE_INVALID", "another host")
	if got := elsewhere.Requests(); len(got) > 0 {
		t.Errorf("another host got %q", got)
	}
}

func TestLinkedIssues(t *testing.T) {
	f := start(t)
	f.AddIssue(repo, 1, "Unrelated", "")
	f.expect("get_linked_issues", pull, "@this", "[]")
	f.AddIssue("example/docs", 2, "Totals are wrong", "")
	f.Link(repo, 7, "example/docs", 2)
	f.expect("get_linked_issues", pull, "#.title", `["Totals are wrong"]`)
	f.expectFault("get_linked_issues", `{"repo":"example/ledger","pr_number":1}`, "SERVICE_HTTP_4XX", "Could not resolve")

	f.open(f.URL + "/api/v3/")
	f.Queue(githubtest.Reply{Status: 200, Body: `{"errors":[{"type":"RATE_LIMITED"}]}`})
	f.expectFault("get_linked_issues", pull, "SERVICE_RATE_LIMITED", "1m0s")
	if !slices.Contains(f.Requests(), "POST /api/graphql") {
		t.Errorf("Enterprise Server got %q", f.Requests())
	}
}

func TestFileContents(t *testing.T) {
	f := start(t)
	params := func(path string) string { return fmt.Sprintf(`{"repo":%q,"ref":"a&b#c","path":%q}`, repo, path) }
	for path, content := range map[string]string{"docs/a b?#%2e.md": strings.Repeat("é", 99), "empty": "", "large": strings.Repeat("x", 2<<20)} {
		f.AddFile(repo, "a&b#c", path, content)
		f.expect("get_file_contents", params(path), "content", content)
	}
	f.AddFile(repo, "a&b#c", "huge", strings.Repeat("x", 5<<20))
	f.AddFile(repo, "a&b#c", "binary", "\xff")
	f.expectFault("get_file_contents", params("huge"), "SERVICE_RESPONSE_INVALID", "4 MiB")
	f.expectFault("get_file_contents", params("binary"), "SERVICE_RESPONSE_INVALID", "UTF-8")
	f.expectFault("get_file_contents", params("docs"), "ADAPTER_VALIDATION_FAILED", "folder")
}

func TestWrites(t *testing.T) {
	f := start(t)
	params := `{"repo":"example/ledger","issue_number":null,"pr_number":7,"body":"a \"<b>\"","labels":["bug"]}`
	f.expect("post_comment", params, "body", `a "<b>"`)
	f.expect("apply_labels", params, "#.name", `["bug"]`)
	f.expect("set_pr_description", params, "ok", "true")
	if got := fmt.Sprint(f.Comments(repo, 7), f.Labels(repo, 7), f.Description(repo, 7)); got != `[a "<b>"] [bug]a "<b>"` {
		t.Errorf("GitHub holds %s", got)
	}
}

func TestHeldWriteHasTakenEffect(t *testing.T) {
	f := start(t)
	hold, done := f.Hold(http.MethodPost), make(chan error)
	go func() {
		_, err := f.call("post_comment", `{"repo":"example/ledger","pr_number":7,"body":"hi"}`)
		done <- err
	}()
	<-hold.Arrived
	comments := f.Comments(repo, 7)
	hold.Release()
	if err := <-done; err != nil || len(comments) != 1 {
		t.Errorf("got %q, %v", comments, err)
	}
}

func TestBadParamsSendNothing(t *testing.T) {
	f := start(t)
	for _, c := range []struct{ operation, params, name string }{
		{"get_issue", `{"repo":"a/b/c","issue_number":1}`, "repo"},
		{"get_issue", `{"repo":"../user","issue_number":1}`, "repo"},
		{"get_issue", `{"repo":"a/b?c","issue_number":1}`, "repo"},
		{"get_issue", `{"repo":"a/b","issue_number":"1/../2"}`, "issue_number"},
		{"get_pr_diff", `{"repo":"a/b","pr_number":1.5}`, "pr_number"},
		{"get_file_contents", `{"repo":"a/b","path":"x/../../keys"}`, "path"},
		{"post_comment", `{"repo":"a/b","body":"x"}`, "issue_number or pr_number"},
		{"post_comment", `{"repo":"a/b","pr_number":1,"body":" "}`, "body"},
		{"set_pr_description", `{"repo":"a/b","pr_number":1}`, "body"},
		{"apply_labels", `{"repo":"a/b","pr_number":1,"labels":"bug"}`, "labels"},
	} {
		f.expectFault(c.operation, c.params, "ADAPTER_VALIDATION_FAILED", "param "+c.name)
	}
	if got := f.Requests(); len(got) > 0 {
		t.Errorf("sent %q", got)
	}
}

func TestRefusals(t *testing.T) {
	f := start(t)
	for _, c := range []struct {
		reply githubtest.Reply
		code  string
		wait  time.Duration
	}{
		{githubtest.PrimaryLimit(10 * time.Minute), "SERVICE_RATE_LIMITED", 10 * time.Minute},
		{githubtest.SecondaryLimit(5 * time.Second), "SERVICE_RATE_LIMITED", 5 * time.Second},
		{githubtest.SecondaryLimit(0), "SERVICE_RATE_LIMITED", time.Minute},
		{githubtest.Failure(429), "SERVICE_RATE_LIMITED", time.Minute},
		{githubtest.Failure(502), "SERVICE_HTTP_5XX", 0},
		{githubtest.Failure(403), "SERVICE_HTTP_4XX", 0},
		{githubtest.Reply{Status: 401, Body: `{"message":"Bad token ` + f.Token + `"}`}, "SERVICE_HTTP_4XX", 0},
	} {
		f.Queue(c.reply)
		got := f.expectFault("get_pr_diff", pull, c.code, "github get_pr_diff")
		if got.RetryAfterMs != c.wait.Milliseconds() || got.Retryable == (c.code == "SERVICE_HTTP_4XX") {
			t.Errorf("%v: got %#v", c.reply, got)
		}
	}
}
