package artifacts

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"unicode"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/blob"
)

// link is a way to an artifact's bytes that needs no token: a URL, or else a path on this machine.
type link struct {
	Method    string            `json:"method,omitzero"`
	URL       string            `json:"url,omitzero"`
	Headers   map[string]string `json:"headers,omitzero"`
	ExpiresAt stamp.Time        `json:"expiresAt,omitzero"`
	Path      string            `json:"path,omitzero"`
}

// carrier moves bytes between clients and the blobs, outside any operation.
type carrier interface {
	download(ctx context.Context, call *ops.Call, r *record) (link, error)
	upload(ctx context.Context, call *ops.Call, r *record) (link, error)
	// collect stores an upload's bytes, if they were left where they do not store themselves.
	collect(ctx context.Context, r *record) error
	openAt(ctx context.Context, r *record, offset int64) (io.ReadCloser, error)
	// tidy removes what unfinished transfers left.
	tidy(r *record) error
}

// disposition makes a browser save the artifact, under a name that leads to no other folder.
func disposition(name string) string {
	name = strings.Map(func(c rune) rune {
		if c == '/' || c == '\\' || unicode.Is(unicode.Bidi_Control, c) {
			return '_'
		}
		return c
	}, name)
	return mime.FormatMediaType("attachment", map[string]string{"filename": name})
}

// bucket lets clients talk to S3, which keeps nothing of a transfer that failed.
type bucket struct{ blobs blob.Signer }

func (b bucket) download(ctx context.Context, call *ops.Call, r *record) (link, error) {
	url, err := b.blobs.SignGet(ctx, r.Blob, r.MimeType, disposition(r.Name), linkLife)
	return link{URL: url, ExpiresAt: call.Now.Add(linkLife)}, err
}

func (b bucket) upload(ctx context.Context, call *ops.Call, r *record) (link, error) {
	url, headers, err := b.blobs.SignPut(ctx, r.Blob, r.sum(), linkLife)
	return link{Method: http.MethodPut, URL: url, Headers: headers, ExpiresAt: call.Now.Add(linkLife)}, err
}

func (bucket) collect(context.Context, *record) error { return nil }
func (bucket) tidy(*record) error                     { return nil }

// folder sends clients to Service.ServeHTTP, or to the files themselves when nothing serves HTTP.
type folder struct {
	blobs   blob.Folder
	secrets *secrets.Service
}

func (f folder) download(ctx context.Context, call *ops.Call, r *record) (link, error) {
	if call.BaseURL == "" {
		return link{Path: f.blobs.Path(r.Blob)}, nil
	}
	return f.sign(ctx, call, http.MethodGet, r.ID)
}

func (f folder) upload(ctx context.Context, call *ops.Call, r *record) (link, error) {
	if call.BaseURL == "" {
		path, err := f.blobs.Invite(r.Blob)
		return link{Path: path}, err
	}
	l, err := f.sign(ctx, call, http.MethodPut, r.ID)
	l.Method, l.Headers = http.MethodPut, map[string]string{"Content-Length": strconv.FormatInt(r.SizeBytes, 10)}
	return l, err
}

func (f folder) collect(ctx context.Context, r *record) error {
	return f.blobs.Collect(ctx, r.Blob, r.sum())
}

func (f folder) tidy(r *record) error { return f.blobs.ClearInbox(r.Blob) }

func (f folder) sign(ctx context.Context, call *ops.Call, method, id string) (link, error) {
	expires := call.Now.Add(linkLife)
	signature, err := f.signature(ctx, method, id, expires)
	return link{URL: fmt.Sprintf("%s%s%s?expires=%d&signature=%s", call.BaseURL, FilesPath, id, expires, signature), ExpiresAt: expires}, err
}

func (f folder) signature(ctx context.Context, method, id string, expires stamp.Time) (string, error) {
	key, err := f.secrets.Key(ctx, "artifact links")
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s %d %s", method, expires, id)
	return hex.EncodeToString(mac.Sum(nil)), nil
}
