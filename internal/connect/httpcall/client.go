package httpcall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"code.dny.dev/ssrf"
)

const (
	maxRedirects = 5
	// idleConnections lets a thousand calls at once to one host find their connections again.
	idleConnections = 1024
	dialTimeout     = 30 * time.Second
)

var (
	pooled = newTransport(&net.Dialer{Timeout: dialTimeout}, http.ProxyFromEnvironment, true)
	// Unpooled is for deliveries. net/http sends a request again when a reused connection dies, and takes
	// an Idempotency-Key as leave to do so for a write. It never does on a new connection.
	Unpooled = newTransport(&net.Dialer{Timeout: dialTimeout}, http.ProxyFromEnvironment, false)
	// PublicOnly is Unpooled for an address that no admin chose. A proxy would connect out of its dialer's sight.
	PublicOnly = newTransport(PublicDialer, nil, false)
	// PublicDialer checks each address just before it connects, so a name cannot resolve to one host for the check and another for the call.
	PublicDialer = &net.Dialer{Timeout: dialTimeout, Control: ssrf.New(ssrf.WithAnyPort()).Safe}
)

func newTransport(dialer *net.Dialer, proxy func(*http.Request) (*url.URL, error), reuse bool) *http.Transport {
	return &http.Transport{
		DialContext: dialer.DialContext, Proxy: proxy, ForceAttemptHTTP2: true, TLSHandshakeTimeout: 10 * time.Second,
		DisableKeepAlives: !reuse, MaxIdleConns: idleConnections, MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: 90 * time.Second,
		MaxResponseHeaderBytes: 256 << 10,
	}
}

// Client sends requests. The zero value uses the shared pool and follows no redirect,
// which could take credentials to another host, leave TLS, or turn a POST into a GET.
type Client struct {
	Transport *http.Transport
	// Follow admits a redirect by returning nil, at most maxRedirects times.
	Follow func(next, first *http.Request) error
}

// Over is the Client's rule for redirects around a library's own transport.
func (c Client) Over(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if c.Follow == nil || len(via) > maxRedirects {
			return http.ErrUseLastResponse
		}
		return c.Follow(next, via[0])
	}}
}

// Do is http.Client's. Its error quotes the address.
func (c Client) Do(req *http.Request) (*http.Response, error) {
	return c.Over(cmp.Or(c.Transport, pooled)).Do(req)
}

// StatusError is the status of an answer that is not the document asked for.
type StatusError int

func (e StatusError) Error() string { return fmt.Sprintf("the server answered %d", int(e)) }

// Open starts to read a document. No error quotes the address, which may be signed.
func (c Client) Open(ctx context.Context, address string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("the address is not a URL")
	}
	resp, err := c.Do(req)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if resp.StatusCode != http.StatusOK {
		_ = resp.Body.Close()
		return nil, StatusError(resp.StatusCode)
	}
	return resp.Body, nil
}

// Get reads a whole document of at most limit bytes.
func (c Client) Get(ctx context.Context, address string, limit int64) ([]byte, error) {
	body, err := c.Open(ctx, address)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it is over %d bytes", limit)
	}
	return data, err
}
