package github

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

type textBody struct {
	Body string `json:"body"`
}

// comment is an issue's or a review's comment as GitHub sends it.
type comment struct {
	User struct {
		Login string `json:"login"`
	} `json:"user"`
	Body      string `json:"body"`
	CreatedAt string `json:"created_at"`
	Path      string `json:"path"`
	// Line is null once the line has left the diff.
	Line *int `json:"line"`
}

// author is ghost for a deleted account, as on GitHub's pages.
func (c comment) author() string { return cmp.Or(c.User.Login, "ghost") }

func comments[T any](ctx context.Context, c *call, path, numberParam string, convert func(comment) T) (jsonx.Raw, error) {
	number, err := c.number(numberParam)
	if err != nil {
		return nil, err
	}
	all, err := list(ctx, c, c.at(path, number), func(item comment) int { return len(item.Body) + len(item.Path) })
	if err != nil {
		return nil, err
	}
	output := make([]T, len(all))
	for i, item := range all {
		output[i] = convert(item)
	}
	return jsonx.Marshal(output)
}

func (c *call) issue(ctx context.Context) (jsonx.Raw, error) {
	number, err := c.number("issue_number")
	if err != nil {
		return nil, err
	}
	return c.relay(ctx, http.MethodGet, c.at("issues/%d", number), nil)
}

func (c *call) issueComments(ctx context.Context) (jsonx.Raw, error) {
	type issueComment struct {
		Author    string `json:"author"`
		Body      string `json:"body"`
		CreatedAt string `json:"created_at"`
	}
	return comments(ctx, c, "issues/%d/comments", "issue_number", func(from comment) issueComment {
		return issueComment{from.author(), from.Body, from.CreatedAt}
	})
}

func (c *call) postComment(ctx context.Context) (jsonx.Raw, error) {
	number, err := c.number("issue_number", "pr_number")
	if err != nil {
		return nil, err
	}
	body := c.params.Get("body").Str
	if strings.TrimSpace(body) == "" {
		return nil, c.needs("body", "text that is not blank")
	}
	return c.relay(ctx, http.MethodPost, c.at("issues/%d/comments", number), jsonx.Must(textBody{body}))
}

func (c *call) applyLabels(ctx context.Context) (jsonx.Raw, error) {
	number, err := c.number("issue_number", "pr_number")
	if err != nil {
		return nil, err
	}
	var body struct {
		Labels []string `json:"labels"`
	}
	if jsonx.Unmarshal([]byte(c.params.Raw), &body) != nil || len(body.Labels) == 0 || slices.Contains(body.Labels, "") {
		return nil, c.needs("labels", "a list of one or more names")
	}
	return c.relay(ctx, http.MethodPost, c.at("issues/%d/labels", number), jsonx.Must(body))
}
