package perform

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/stepwell/stepwell/internal/connect/handler"
	"github.com/stepwell/stepwell/internal/connect/handler/signature"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/connect/httpcall/charset"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
)

// endpoint is a handler behind a URL.
type endpoint struct {
	url    *url.URL
	signer signature.Signer
}

func openEndpoint(ctx context.Context, g *grant) (callee, error) {
	expanded, err := g.expand(ctx, jsonx.Must(g.binding.Handler))
	if err != nil {
		return nil, err
	}
	var h project.Handler
	if err := jsonx.Unmarshal(expanded, &h); err != nil {
		return nil, err
	}
	address, err := project.HandlerURL(h.URL)
	if err != nil {
		return nil, err
	}
	signer, err := signature.New(h.Secret)
	return endpoint{address, signer}, err
}

func (e endpoint) Call(ctx context.Context, in handler.Input, _ io.Writer) engine.Result {
	body := jsonx.Must(in)
	header := e.signer.Header(in.IdempotencyKey, time.Now(), body)
	header.Set("Idempotency-Key", in.IdempotencyKey)
	reply, err := httpcall.Do(ctx, httpcall.Request{Label: in.Label(), Method: http.MethodPost, URL: e.url, Header: header, Body: body, Write: true})
	switch {
	case fault.As(err) != nil:
		return engine.Result{Err: fault.As(err)}
	case err != nil:
		return in.Fail("gave no reply: %v.", err)
	case reply.Status/100 == 2, handler.HasError(charset.Text(reply)) && reply.Status != http.StatusTooManyRequests:
		return in.Result(charset.Text(reply))
	case reply.Status == http.StatusTooManyRequests, reply.Status >= http.StatusInternalServerError:
		return engine.Result{Err: fault.As(reply.Err(""))}
	default:
		return in.Fail("answered HTTP %d. Check its url, and that it has the same signing secret.", reply.Status)
	}
}
