// Package github is the adapter for pull requests, issues and files on GitHub.
// A list is returned whole or refused, never cut short.
package github

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

type operation struct {
	method, name string
	run          func(*call, context.Context) (jsonx.Raw, error)
}

var operations = []operation{
	{adapter.Fetch, "get_pr_diff", (*call).pullDiff},
	{adapter.Fetch, "get_pr_review_comments", (*call).reviewComments},
	{adapter.Fetch, "get_linked_issues", (*call).linkedIssues},
	{adapter.Fetch, "get_issue", (*call).issue},
	{adapter.Fetch, "get_issue_comments", (*call).issueComments},
	{adapter.Fetch, "get_file_contents", (*call).fileContents},
	{adapter.Create, "post_comment", (*call).postComment},
	{adapter.Create, "apply_labels", (*call).applyLabels},
	{adapter.Update, "set_pr_description", (*call).setPullDescription},
}

type service struct {
	base  *url.URL
	token string
}

// New returns the adapter for a config whose secrets are expanded.
func New(raw jsonx.Raw) (adapter.Adapter, error) {
	var config struct {
		BaseURL string `json:"base_url"`
		Auth    struct {
			Token string `json:"token"`
		} `json:"auth"`
	}
	if err := adapter.DecodeConfig("github", raw, &config, "base_url and auth: {token}"); err != nil {
		return nil, err
	}
	base, err := httpcall.ParseBase("github", cmp.Or(config.BaseURL, "https://api.github.com"))
	if err != nil {
		return nil, err
	}
	token := strings.TrimSpace(config.Auth.Token)
	if !httpguts.ValidHeaderFieldValue(token) {
		return nil, adapter.BadConfig("github", "auth.token holds a line break or a control character")
	}
	return &service{base, token}, nil
}

func (*service) ReadOnly(req adapter.Request) bool { return req.Method == adapter.Fetch }

func (s *service) Call(ctx context.Context, req adapter.Request) (jsonx.Raw, error) {
	for _, op := range operations {
		if op.method != req.Method || op.name != req.Operation {
			continue
		}
		c, err := newCall(s, req)
		if err != nil {
			return nil, err
		}
		output, err := op.run(c, ctx)
		if len(output) > adapter.MaxReplyBytes {
			return nil, httpcall.TooLarge(c.label)
		}
		return output, err
	}
	offered := make([]string, len(operations))
	for i, op := range operations {
		offered[i] = op.method + " " + op.name
	}
	return nil, adapter.UnknownOperation("github", req, strings.Join(offered, ", "))
}
