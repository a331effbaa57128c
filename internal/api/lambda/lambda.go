// Package lambda runs an http.Handler on the events of an API Gateway HTTP API (payload version 2.0).
package lambda

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/stepwell/stepwell/internal/api/gateway"
	"github.com/stepwell/stepwell/internal/ops"
)

// maxPayload is Lambda's limit on an encoded reply. Past it, the client would get a bare 500.
const maxPayload = 6 << 20

// Handler adapts h. The request's context carries the base URL, and a logger
// with the request's ids, derived from ops.Logger.
func Handler(h http.Handler) func(context.Context, events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error) {
	return func(ctx context.Context, event events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error) {
		ids := []any{"api_request_id", event.RequestContext.RequestID}
		if invocation, ok := lambdacontext.FromContext(ctx); ok {
			ids = append(ids, "request_id", invocation.AwsRequestID)
		}
		r := request(ops.WithLogger(ctx, ops.Logger(ctx).With(ids...)), &event)
		w := &recorder{header: http.Header{}}
		h.ServeHTTP(w, r)
		if reply := w.reply(); fits(&reply) {
			return reply, nil
		}
		return events.APIGatewayV2HTTPResponse{StatusCode: http.StatusRequestEntityTooLarge, Headers: map[string]string{"Content-Type": "application/json"},
			Body: `{"error":"The reply is larger than the 6 MB that Lambda can return. Ask for less.","code":"reply_too_large"}`}, nil
	}
}

func request(ctx context.Context, event *events.APIGatewayV2HTTPRequest) *http.Request {
	path, prefix := event.RawPath, ""
	if stage := event.RequestContext.Stage; stage != "" && stage != "$default" {
		if rest, ok := strings.CutPrefix(path, "/"+stage); ok && (rest == "" || rest[0] == '/') {
			path, prefix = rest, "/"+stage
		}
	}
	// Despite its name, an HTTP API's rawPath is already decoded.
	target := &url.URL{Path: cmp.Or(path, "/"), RawQuery: event.RawQueryString}

	header := make(http.Header, len(event.Headers))
	for name, value := range event.Headers {
		header.Add(name, value)
	}
	if len(event.Cookies) > 0 {
		header.Set("Cookie", strings.Join(event.Cookies, "; "))
	}
	r := http.Request{
		Method: event.RequestContext.HTTP.Method, URL: target, RequestURI: target.RequestURI(),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header:        header,
		Host:          cmp.Or(header.Get("Host"), event.RequestContext.DomainName),
		RemoteAddr:    net.JoinHostPort(event.RequestContext.HTTP.SourceIP, "0"),
		Body:          io.NopCloser(strings.NewReader(event.Body)),
		ContentLength: int64(len(event.Body)),
	}
	if event.IsBase64Encoded {
		// Decoding as the body is read spends nothing on a caller without a token.
		r.Body = io.NopCloser(base64.NewDecoder(base64.StdEncoding, r.Body))
		r.ContentLength = int64(base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(event.Body, "="))))
	}
	scheme := "https"
	if header.Get("X-Forwarded-Proto") == "http" { // sam local
		scheme = "http"
	}
	return r.WithContext(gateway.WithBaseURL(ctx, scheme+"://"+r.Host+prefix))
}

type recorder struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func (w *recorder) Header() http.Header    { return w.header }
func (w *recorder) WriteHeader(status int) { w.status = cmp.Or(w.status, status) }

func (w *recorder) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.body.Write(p)
}

func (w *recorder) reply() events.APIGatewayV2HTTPResponse {
	reply := events.APIGatewayV2HTTPResponse{StatusCode: cmp.Or(w.status, http.StatusOK), Headers: make(map[string]string, len(w.header))}
	for name, values := range w.header {
		if name == "Set-Cookie" {
			reply.Cookies = values
		} else {
			reply.Headers[name] = strings.Join(values, ", ")
		}
	}
	if utf8.Valid(w.body.Bytes()) {
		reply.Body = w.body.String()
	} else {
		reply.Body, reply.IsBase64Encoded = base64.StdEncoding.EncodeToString(w.body.Bytes()), true
	}
	return reply
}

// fits measures with the runtime's own encoder, but only a reply that escaping could push past the limit.
func fits(reply *events.APIGatewayV2HTTPResponse) bool {
	if len(reply.Body) < maxPayload/8 {
		return true
	}
	var payload bytes.Buffer
	encoder := json.NewEncoder(&payload)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(reply) == nil && payload.Len() <= maxPayload
}
