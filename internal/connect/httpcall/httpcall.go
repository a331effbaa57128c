// Package httpcall is the one HTTP client. Client holds the connections and the rules for redirects.
// On it, Do and Relay make a step's calls: they send a write at most once, keep credentials on their own
// origin, bound replies, and word failures without headers, paths or queries, any of which may hold a secret.
package httpcall

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/core/traceparent"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
)

// Request is one HTTP request.
type Request struct {
	// Label names the call in messages.
	Label  string
	Method string
	URL    *url.URL
	Header http.Header
	// Body is JSON unless Header names another type, or nil.
	Body []byte
	// Write says that the request may change something.
	Write bool
	// Accept lists statuses that are the reply, even if they redirect.
	Accept []int
}

// Reply is a whole reply, of any status.
type Reply struct {
	Label string
	// URL is the address that answered, after any redirect.
	URL    *url.URL
	Status int
	Header http.Header
	Body   []byte
}

// PassTrace gives req the traceparent of its context, unless it has its own.
func PassTrace(req *http.Request) {
	if parent := traceparent.From(req.Context()); parent != "" && req.Header.Get(traceparent.Name) == "" {
		req.Header.Set(traceparent.Name, string(parent))
	}
}

// send follows only what is still the same request to the same service. Its error is a *fault.Error.
func (r Request) send(req *http.Request) (*http.Response, error) {
	PassTrace(req)
	var d dispatch
	client := Client{Follow: func(next, first *http.Request) error {
		if next.Method != first.Method || !SameOrigin(next.URL, first.URL) || slices.Contains(r.Accept, next.Response.StatusCode) {
			return http.ErrUseLastResponse
		}
		d.redirected()
		return nil
	}}
	if r.Write {
		client.Transport, req = writes, d.attach(req)
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, networkError(r, d.mayHaveArrived(), err)
	}
	return resp, nil
}

// Do sends r. It returns ctx's error once ctx is done, and otherwise a
// *fault.Error when no whole reply came. Reply.Err judges the status.
func Do(ctx context.Context, r Request) (*Reply, error) {
	req, err := http.NewRequestWithContext(ctx, r.Method, r.URL.String(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, adapter.BadParams("%s: the params do not make a valid URL.", r.Label)
	}
	req.Header.Set("User-Agent", "stepwell")
	if r.Body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(req.Header, r.Header)
	reply, err := r.exchange(req)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, err
	case len(reply.Body) > adapter.MaxReplyBytes && r.Write && reply.Status/100 == 2:
		return nil, Invalid(r.Label, "the request took effect, but its reply is over the limit of 4 MiB. Do not send it again")
	case len(reply.Body) > adapter.MaxReplyBytes:
		return nil, TooLarge(r.Label)
	}
	return reply, nil
}

func (r Request) exchange(req *http.Request) (*Reply, error) {
	resp, err := r.send(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := memlimit.ReadAll(req.Context(), io.LimitReader(resp.Body, adapter.MaxReplyBytes+1))
	if err != nil {
		return nil, networkError(r, true, err)
	}
	return &Reply{Label: r.Label, URL: resp.Request.URL, Status: resp.StatusCode, Header: resp.Header, Body: body}, nil
}
