package deliveries

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"time"

	"code.dny.dev/ssrf"
	"golang.org/x/net/http/httpguts"

	"github.com/stepwell/stepwell/internal/connect/handler/signature"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/run"
)

const (
	codeRefused     = "DELIVERY_REFUSED"
	codeUnreachable = "DELIVERY_UNREACHABLE"
	// replyBytes is how much of a reply is read.
	replyBytes = 256 << 10
)

// post is one JSON message to one address.
type post struct {
	// method is POST when empty.
	method, url string
	header      map[string]string
	body        jsonx.Raw
	// secret, if set, signs the body.
	secret string
	// publicOnly is for an address that no admin chose.
	publicOnly bool
	// check, if set, judges the body of a 2xx reply.
	check func(body []byte) *fault.Error
}

// send returns the effect of sending p. Unlike a step's write, it is sent again
// when its end is unknown: its key lets the receiver drop the repeat.
func (s *Service) send(job run.Job, p post) *run.Effect {
	key, client := job.Run.StepKey(job.Task), httpcall.Client{Transport: httpcall.Unpooled}
	if p.publicOnly {
		client.Transport = httpcall.PublicOnly
	}
	return &run.Effect{Do: func(ctx context.Context) engine.Result {
		if err := p.exchange(ctx, client, key); err != nil {
			return engine.Result{Err: err}
		}
		return outcome(run.Outcome{Status: run.DeliverySucceeded})
	}}
}

func refused(format string, args ...any) *fault.Error {
	return fault.New(http.StatusBadGateway, codeRefused, format, args...)
}

func (p post) request(ctx context.Context, key string) (*http.Request, *fault.Error) {
	req, err := http.NewRequestWithContext(ctx, cmp.Or(p.method, http.MethodPost), p.url, bytes.NewReader(p.body))
	if err != nil || req.URL.Hostname() == "" || req.URL.Scheme != "https" && req.URL.Scheme != "http" {
		return nil, refused("The receiver's address is not an http or https URL. Correct it.")
	}
	req.Header.Set("User-Agent", "stepwell")
	for name, value := range p.header {
		if !httpguts.ValidHeaderFieldValue(value) {
			return nil, refused("A header's value holds a control character. Correct it, or the secret that it comes from.")
		}
		req.Header.Set(name, value)
	}
	req.Header.Set("Content-Type", "application/json; charset=utf-8")
	req.Header.Set("Idempotency-Key", key)
	if p.secret != "" {
		signer, err := signature.New(p.secret)
		if err != nil {
			return nil, refused("The message was not sent: %v", err)
		}
		maps.Copy(req.Header, signer.Header(key, time.Now(), p.body))
	}
	return req, nil
}

func (p post) exchange(ctx context.Context, client httpcall.Client, key string) *fault.Error {
	req, bad := p.request(ctx, key)
	if bad != nil {
		return bad
	}
	resp, err := client.Do(req)
	if errors.Is(err, ssrf.ErrProhibitedIP) {
		return refused("The receiver's address is not a public one. Only an admin may name such a host.")
	}
	if err != nil {
		return fault.New(http.StatusBadGateway, codeUnreachable, "The receiver gave no reply. Check its address, its certificate and the network.").Retry(0)
	}
	defer resp.Body.Close()
	switch status := resp.StatusCode; {
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= 500:
		return refused("The receiver answered HTTP %d.", status).Retry((&httpcall.Reply{Header: resp.Header}).RetryAfter())
	case status/100 != 2:
		return refused("The receiver answered HTTP %d. Check its address and credentials; redirects are not followed.", status)
	case p.check == nil:
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, replyBytes))
	if err != nil {
		return fault.New(http.StatusBadGateway, codeUnreachable, "The receiver's reply was cut short.").Retry(0)
	}
	return p.check(body)
}
