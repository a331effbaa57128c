package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Caller calls tools.
type Caller interface {
	Try(ctx context.Context, tool string, args any) (gjson.Result, error)
}

// Client is an MCP and HTTP client with one token. It is safe for concurrent use.
type Client struct {
	// URL has no path. It is empty on stdio, where there is neither HTTP nor a token.
	URL   string
	token string
	pipe  *pipe
}

// Response is a whole HTTP response.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

var (
	// The default transport keeps two idle connections, so concurrent callers would keep dialling.
	web    = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	lastID atomic.Int64
)

// Dial returns a client of the server at url.
func Dial(url, token string) *Client { return &Client{URL: url, token: token} }

// As returns a client with another token, or with none.
func (c *Client) As(token string) *Client { return Dial(c.URL, token) }

// Call calls a tool and returns the result's object, which may be a refusal. args is JSON
// text (a string), nil, or a value to encode. An HTTP or JSON-RPC error fails the test,
// as does a failure inside the server.
func (c *Client) Call(t testing.TB, tool string, args any) gjson.Result {
	t.Helper()
	result, err := c.Try(t.Context(), tool, args)
	must(t, err)
	return result
}

// Try is Call for other goroutines, and for calls that are meant to fail.
func (c *Client) Try(ctx context.Context, tool string, args any) (gjson.Result, error) {
	reply, err := c.exchange(ctx, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, encode(args)))
	result := reply.Get("result.structuredContent")
	if err == nil && (!result.Exists() || failedInside(result)) {
		err = fmt.Errorf("%s: %.2000s", tool, reply.Raw)
	}
	return result, err
}

// failedInside reports whether a tool's result stands for a 500.
func failedInside(result gjson.Result) bool {
	return result.Get("code").Str == "internal" || result.Get("error_code").Str == "ENGINE_INTERNAL"
}

// RPC sends any JSON-RPC request, and returns the whole reply. params is as Call's args.
func (c *Client) RPC(t testing.TB, method string, params any) gjson.Result {
	t.Helper()
	reply, err := c.exchange(t.Context(), method, params)
	must(t, err)
	if failedInside(reply.Get("result.structuredContent")) {
		t.Errorf("%s failed inside the server: %.2000s", method, reply.Raw)
	}
	return reply
}

// HTTP sends a request with the client's token. header holds names and values in turn. A 500 fails the test.
func (c *Client) HTTP(t testing.TB, method, path, body string, header ...string) Response {
	t.Helper()
	response, err := c.send(t.Context(), method, path, body, header)
	must(t, err)
	if response.Status == http.StatusInternalServerError || failedInside(gjson.Get(response.Body, "result.structuredContent")) {
		t.Errorf("%s %.200s failed inside the server: %.2000s", method, path, response.Body)
	}
	return response
}

func (c *Client) exchange(ctx context.Context, method string, params any) (gjson.Result, error) {
	id := lastID.Add(1)
	message := fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, encode(params))
	if c.pipe != nil {
		return c.pipe.exchange(ctx, id, message)
	}
	response, err := c.send(ctx, http.MethodPost, "/mcp", message, nil)
	if err == nil && response.Status != http.StatusOK {
		err = fmt.Errorf("%s: HTTP %d: %s", method, response.Status, response.Body)
	}
	return gjson.Parse(response.Body), err
}

func (c *Client) send(ctx context.Context, method, path, body string, header []string) (Response, error) {
	if c.URL == "" {
		return Response{}, errors.New("a hub on stdio has no address and no tokens; use rig.OverHTTP")
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, strings.NewReader(body))
	if err != nil {
		return Response{}, err
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := web.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	var text strings.Builder
	_, err = io.Copy(&text, response.Body)
	return Response{response.StatusCode, response.Header, text.String()}, err
}

func encode(value any) string {
	switch value := value.(type) {
	case nil:
		return "{}"
	case string:
		return value
	default:
		return string(jsonx.Must(value))
	}
}
