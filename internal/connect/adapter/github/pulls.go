package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// noPatch stands for a patch that GitHub leaves out, so that nobody reviews the
// file as unchanged.
const noPatch = "(GitHub gives no patch: the file is binary, empty, only renamed, or too large)"

type changedFile struct {
	Filename string `json:"filename"`
	Patch    string `json:"patch"`
	Status   string `json:"status"`
	Previous string `json:"previous_filename"`
}

// heading names the file, and says what became of it unless it was edited.
func (f changedFile) heading() string {
	switch {
	case f.Previous != "":
		return fmt.Sprintf("--- %s\n(%s from %s)\n", f.Filename, cmp.Or(f.Status, "renamed"), f.Previous)
	case f.Status == "removed", f.Status == "added":
		return fmt.Sprintf("--- %s\n(%s)\n", f.Filename, f.Status)
	}
	return "--- " + f.Filename + "\n"
}

type pull struct {
	Title        string `json:"title"`
	ChangedFiles int    `json:"changed_files"`
	Base         struct {
		Ref string `json:"ref"`
	} `json:"base"`
	Head struct {
		SHA string `json:"sha"`
	} `json:"head"`
}

type diff struct {
	Text       string   `json:"diff_text"`
	Title      string   `json:"pr_title"`
	BaseBranch string   `json:"base_branch"`
	HeadSHA    string   `json:"head_sha"`
	Files      []string `json:"files_changed"`
	Repo       string   `json:"repo"`
}

func (c *call) pullDiff(ctx context.Context) (jsonx.Raw, error) {
	number, err := c.number("pr_number")
	if err != nil {
		return nil, err
	}
	files, err := list(ctx, c, c.at("pulls/%d/files", number), func(f changedFile) int { return len(f.Filename) + len(f.Previous) + len(f.Patch) })
	if err != nil {
		return nil, err
	}
	var p pull
	if err := c.exchange(ctx, http.MethodGet, c.at("pulls/%d", number), nil, &p); err != nil {
		return nil, err
	}
	if p.ChangedFiles > len(files) {
		return nil, httpcall.Invalid(c.label, fmt.Sprintf(
			"the pull request changes %d files and GitHub listed %d. It lists at most 3000: split a larger pull request, or run again if this one was just pushed to",
			p.ChangedFiles, len(files)))
	}
	names, patches := make([]string, len(files)), make([]string, len(files))
	for i, file := range files {
		names[i] = file.Filename
		patches[i] = file.heading() + cmp.Or(file.Patch, noPatch)
	}
	return jsonx.Marshal(diff{
		Text: strings.Join(patches, "\n\n"), Title: p.Title, BaseBranch: p.Base.Ref, HeadSHA: p.Head.SHA, Files: names, Repo: c.repo,
	})
}

func (c *call) reviewComments(ctx context.Context) (jsonx.Raw, error) {
	type reviewComment struct {
		File   string `json:"file"`
		Line   *int   `json:"line"`
		Author string `json:"author"`
		Body   string `json:"body"`
	}
	return comments(ctx, c, "pulls/%d/comments", "pr_number", func(from comment) reviewComment {
		return reviewComment{from.Path, from.Line, from.author(), from.Body}
	})
}

func (c *call) setPullDescription(ctx context.Context) (jsonx.Raw, error) {
	number, err := c.number("pr_number")
	if err != nil {
		return nil, err
	}
	body, err := c.text("body")
	if err != nil {
		return nil, err
	}
	if _, err := c.send(ctx, http.MethodPatch, c.at("pulls/%d", number), mediaJSON, jsonx.Must(textBody{body})); err != nil {
		return nil, err
	}
	return jsonx.Marshal(struct {
		OK   bool   `json:"ok"`
		Body string `json:"body"`
	}{true, body})
}
