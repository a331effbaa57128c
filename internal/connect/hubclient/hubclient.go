// Package hubclient calls a hub's REST API and its tools. A write carries one idempotency key
// through all its tries, so trying again never does anything twice.
package hubclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const (
	// MaxBody is the size of the largest request that a hub takes.
	MaxBody = 1 << 20

	// CodeUnauthorized is the code of a refused token.
	CodeUnauthorized = "unauthorized"
	// CodeReplyInvalid is for a success that cannot be read, and CodeHTTPError for a refusal that is not in a hub's words.
	CodeReplyInvalid = "reply_invalid"
	CodeHTTPError    = "http_error"

	maxReply = 32 << 20
	// A hub answers within 30 s.
	tryTimeout = 35 * time.Second
	tries      = 5
	firstWait  = 200 * time.Millisecond
	longWait   = 30 * time.Second
)

// Client is safe for concurrent use.
type Client struct {
	// URL is the hub's address, without a final slash.
	URL   string
	token string
	web   httpcall.Client
}

// New makes a Client. It sends no request.
func New(address, token string) (*Client, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery != "" {
		return nil, errors.New("the hub's address must be an http or https URL with no user or query, such as https://hub.example.com")
	}
	return &Client{URL: strings.TrimSuffix(u.String(), "/"), token: token}, nil
}

// Request is one call.
type Request struct {
	// Path is under /api, already escaped, and may have a query.
	Method, Path string
	// Body is sent as JSON unless it is nil.
	Body any
	// Key is the idempotency key. A write without one gets a new one, unless it is Repeatable.
	Key string
	// Repeatable marks a write that is safe to repeat by itself, which spares the hub a record of its key.
	Repeatable bool
}

// Post is Do for a write with a new key.
func (c *Client) Post(ctx context.Context, path string, body, reply any) error {
	return c.Do(ctx, Request{Method: http.MethodPost, Path: path, Body: body}, reply)
}

// Do makes a call, trying again after failures that are Transient, and decodes
// the answer into reply, which may be nil. A refusal is a *fault.Error whose Details are its whole body.
func (c *Client) Do(ctx context.Context, req Request, reply any) (err error) {
	var body []byte
	if req.Body != nil {
		if body, err = jsonx.Marshal(req.Body); err != nil {
			return fault.Invalid("The request cannot be written as JSON: %v", err)
		}
	}
	if len(body) > MaxBody {
		return fault.TooLarge("The request has %d bytes, and a hub takes %d.", len(body), MaxBody)
	}
	if req.Key == "" && req.Method != http.MethodGet && !req.Repeatable {
		req.Key = uuid.NewString()
	}
	return retry(ctx, func() error { return c.try(ctx, req, body, reply) })
}

func retry(ctx context.Context, try func() error) error {
	for n := 0; ; n++ {
		err := try()
		if !Transient(err) || n == tries-1 {
			return err
		}
		wait := firstWait<<n/2 + rand.N(firstWait<<n/2)
		if known := fault.As(err); known != nil {
			wait = max(wait, min(time.Duration(known.RetryAfterMs)*time.Millisecond, longWait))
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		}
	}
}

// Transient reports whether the same call may succeed later.
func Transient(err error) bool {
	known := fault.As(err)
	if known == nil {
		return err != nil
	}
	return known.Retryable || known.Status == http.StatusTooManyRequests || known.Status >= http.StatusInternalServerError
}

func (c *Client) try(ctx context.Context, req Request, body []byte, reply any) error {
	header := http.Header{"Accept": {"application/json"}}
	if req.Key != "" {
		header.Set("Idempotency-Key", req.Key)
	}
	response, err := c.Send(ctx, req.Method, "/api"+req.Path, header, body)
	switch {
	case err != nil:
		return err
	case response.Status/100 != 2:
		return refusal(response.Status, response.Body)
	case reply != nil && jsonx.Unmarshal(response.Body, reply) != nil:
		return c.notAHub()
	}
	return nil
}

func (c *Client) notAHub() error {
	return fault.Invalid("%s did not answer as a hub does. Check the address.", c.URL).Coded(CodeReplyInvalid)
}

// Send makes one request with the token, to a path under the hub's address.
func (c *Client) Send(ctx context.Context, method, path string, header http.Header, body []byte) (*httpcall.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, fault.Invalid("The request cannot be made: %v", err)
	}
	maps.Copy(r.Header, header)
	httpcall.PassTrace(r)
	r.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		r.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.web.Do(r)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the hub: %w", err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil {
		return nil, fmt.Errorf("the hub's reply broke off: %w", err)
	}
	return &httpcall.Reply{Status: response.StatusCode, Header: response.Header, Body: data}, nil
}

func refusal(status int, data []byte) *fault.Error {
	var body struct {
		Error        string `json:"error"`
		Code         string `json:"code"`
		Retryable    bool   `json:"retryable"`
		RetryAfterMs int64  `json:"retryAfterMs"`
	}
	if jsonx.Unmarshal(data, &body) != nil || body.Error == "" {
		return fault.New(status, CodeHTTPError, "The hub answered %d %s.", status, http.StatusText(status))
	}
	if status == http.StatusUnauthorized {
		body.Code, body.Error = CodeUnauthorized, "The hub refused the token: it is missing, wrong, revoked or expired."
	}
	return &fault.Error{Status: status, Code: body.Code, Message: body.Error, Details: data, Retryable: body.Retryable, RetryAfterMs: body.RetryAfterMs}
}

// Link is a signed address for an upload, as put_artifact gives it.
type Link struct {
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
}

// Upload sends size bytes to a link. The token does not go with them.
func (c *Client) Upload(ctx context.Context, link Link, content io.Reader, size int64) error {
	r, err := http.NewRequestWithContext(ctx, http.MethodPut, link.URL, io.NopCloser(content))
	if err != nil {
		return errors.New("the upload link is not a URL")
	}
	r.ContentLength = size
	for name, value := range link.Headers {
		r.Header.Set(name, value)
	}
	response, err := c.web.Do(r)
	if err != nil {
		// The outer error quotes the link, which is a credential.
		return fmt.Errorf("the upload failed: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return refusal(response.StatusCode, nil)
	}
	return nil
}

// Download reads a small file from a link, trying again as Do does. The token does not go with the request.
func (c *Client) Download(ctx context.Context, link Link) (data []byte, err error) {
	err = retry(ctx, func() (err error) {
		data, err = c.download(ctx, link)
		return err
	})
	return data, err
}

func (c *Client) download(ctx context.Context, link Link) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	data, err := c.web.Get(ctx, link.URL, maxReply)
	if status, ok := errors.AsType[httpcall.StatusError](err); ok {
		return nil, refusal(int(status), nil)
	} else if err != nil {
		return nil, fmt.Errorf("the download failed: %w", err)
	}
	return data, nil
}
