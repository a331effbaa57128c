// Package httpcall sends an adapter's HTTP requests. It sends a write at most
// once, keeps credentials on their own origin, bounds replies, and words
// failures without headers, paths or queries, any of which may hold a secret.
package httpcall

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"sync/atomic"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
)

const maxRedirects = 5

// Request is one HTTP request.
type Request struct {
	// Label names the call in messages.
	Label  string
	Method string
	URL    *url.URL
	Header http.Header
	// Body is JSON, or nil.
	Body jsonx.Raw
	// Write says that the request may change something.
	Write bool
}

// Reply is a whole reply, of any status.
type Reply struct {
	Label  string
	Status int
	Header http.Header
	Body   []byte
}

var readClient = sync.OnceValue(func() *http.Client { return newClient(true) })

// net/http sends a request again when a reused connection dies, and takes an
// Idempotency-Key as leave to do so for writes. It never does on a new connection.
var writeClient = sync.OnceValue(func() *http.Client { return newClient(false) })

func newClient(reuse bool) *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone() //nolint:forcetypeassert // net/http declares it so.
	transport.DisableKeepAlives = !reuse
	return &http.Client{Transport: transport, CheckRedirect: checkRedirect}
}

// checkRedirect follows only what is still the same request to the same service.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects || next.Method != via[0].Method || !SameOrigin(next.URL, via[0].URL) {
		return http.ErrUseLastResponse
	}
	return nil
}

// Do sends r. It returns ctx's error once ctx is done, and otherwise a
// *fault.Error when no whole reply came. Reply.Err judges the status.
func Do(ctx context.Context, r Request) (*Reply, error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	req, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, trace), r.Method, r.URL.String(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, adapter.BadParams("%s: the params do not make a valid URL.", r.Label)
	}
	req.Header.Set("User-Agent", "stepwell")
	if r.Body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	for name, values := range r.Header {
		req.Header[name] = values
	}
	client := readClient
	if r.Write {
		client = writeClient
	}
	reply, err := exchange(client(), req)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, networkError(r, connected.Load(), err)
	case len(reply.Body) > adapter.MaxReplyBytes && r.Write && reply.Status/100 == 2:
		return nil, Invalid(r.Label, "the request took effect, but its reply is over the limit of 4 MiB. Do not send it again")
	case len(reply.Body) > adapter.MaxReplyBytes:
		return nil, TooLarge(r.Label)
	}
	reply.Label = r.Label
	return reply, nil
}

func exchange(client *http.Client, req *http.Request) (*Reply, error) {
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := memlimit.ReadAll(req.Context(), io.LimitReader(resp.Body, adapter.MaxReplyBytes+1))
	return &Reply{Status: resp.StatusCode, Header: resp.Header, Body: body}, err
}
