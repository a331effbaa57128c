package github

import (
	"context"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Only these two media types work for files over 1 MB: the first describes the
// file with the encoding "none", and the second gives its bytes.
const (
	mediaObject = "application/vnd.github.object+json"
	mediaRaw    = "application/vnd.github.raw+json"
)

func (c *call) fileContents(ctx context.Context) (jsonx.Raw, error) {
	path := c.params.Get("path").Str
	address, ok := httpcall.Join(c.base, "repos/"+c.repo+"/contents/"+path)
	if !ok || strings.Trim(path, "/") == "" {
		return nil, c.needs("path", `a file's path in the repository, with no "." or ".." part`)
	}
	if c.params.Get("ref").Type != gjson.Null {
		ref, err := c.text("ref")
		if err != nil {
			return nil, err
		}
		address.RawQuery = url.Values{"ref": {ref}}.Encode()
	}
	content, err := c.download(ctx, address)
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(content) {
		return nil, httpcall.Invalid(c.label, "the file is not UTF-8 text. Name another file")
	}
	return jsonx.Marshal(struct {
		Path    string `json:"path"`
		Content string `json:"content"`
	}{path, string(content)})
}

func (c *call) download(ctx context.Context, address *url.URL) ([]byte, error) {
	reply, err := c.send(ctx, http.MethodGet, address, mediaObject, nil)
	if err != nil {
		return nil, err
	}
	var entry struct {
		Size     int64   `json:"size"`
		Encoding string  `json:"encoding"`
		Content  *string `json:"content"`
	}
	if err := c.decode(reply, &entry); err != nil {
		return nil, err
	}
	switch {
	case entry.Content == nil:
		return nil, c.needs("path", "the path of a file, not of a folder, a link or a submodule")
	case entry.Size > adapter.MaxReplyBytes:
		return nil, httpcall.TooLarge(c.label)
	case entry.Encoding == "none":
		if reply, err = c.send(ctx, http.MethodGet, address, mediaRaw, nil); err != nil {
			return nil, err
		}
		return reply.Body, nil
	}
	content, err := base64.StdEncoding.DecodeString(*entry.Content)
	if err != nil {
		return nil, httpcall.Invalid(c.label, "the file's content is not base64. Check base_url")
	}
	return content, nil
}
