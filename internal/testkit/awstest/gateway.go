package awstest

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-lambda-go/events"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Gateway returns the URL of a server that does what an HTTP API's $default route does, with
// payload format 2.0. With freshProcess, every request is a cold start.
func (f *Function) Gateway(t testing.TB, freshProcess bool) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Captures from AWS show that it decodes a path, cuts it at a question mark, and decodes it again.
		once, _, _ := strings.Cut(r.URL.Path, "?")
		twice, err := url.PathUnescape(once)
		if err != nil {
			http.Error(w, `{"message":"Bad Request"}`, http.StatusBadRequest)
			return
		}
		r.URL.Path = twice
		reply, body, err := f.proxy(r, freshProcess)
		if err != nil {
			fmt.Fprintln(&f.logs, "gateway:", err)
			http.Error(w, `{"message":"Internal Server Error"}`, http.StatusInternalServerError)
			return
		}
		for name, value := range reply.Headers {
			w.Header().Set(name, value)
		}
		w.Header()["Set-Cookie"] = reply.Cookies
		w.WriteHeader(reply.StatusCode)
		_, _ = w.Write(body) // It fails only if the client has gone.
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (f *Function) proxy(r *http.Request, fresh bool) (reply events.APIGatewayV2HTTPResponse, body []byte, err error) {
	if body, err = io.ReadAll(r.Body); err != nil {
		return reply, nil, err
	}
	// As on AWS, a client that hangs up does not stop the function.
	raw, err := f.invoke(context.WithoutCancel(r.Context()), httpEvent(r, body), fresh)
	if err != nil {
		return reply, nil, err
	}
	if err := jsonx.Unmarshal(raw, &reply); err != nil || reply.StatusCode == 0 {
		return reply, nil, fmt.Errorf("not an HTTP reply: %s", raw)
	}
	if !reply.IsBase64Encoded {
		return reply, []byte(reply.Body), nil
	}
	body, err = base64.StdEncoding.DecodeString(reply.Body)
	return reply, body, err
}

func httpEvent(r *http.Request, body []byte) events.APIGatewayV2HTTPRequest {
	event := events.APIGatewayV2HTTPRequest{
		Version:               "2.0",
		RouteKey:              "$default",
		RawPath:               r.URL.Path,
		RawQueryString:        r.URL.RawQuery,
		Headers:               map[string]string{"host": r.Host, "x-forwarded-for": "127.0.0.1", "x-forwarded-proto": "http"},
		QueryStringParameters: map[string]string{},
		Body:                  string(body),
		RequestContext: events.APIGatewayV2HTTPRequestContext{
			AccountID: account, RouteKey: "$default", Stage: "$default", DomainName: r.Host,
			RequestID: rand.Text(), TimeEpoch: time.Now().UnixMilli(),
			HTTP: events.APIGatewayV2HTTPRequestContextHTTPDescription{
				Method: r.Method, Path: r.URL.Path, Protocol: r.Proto, SourceIP: "127.0.0.1", UserAgent: r.UserAgent(),
			},
		},
	}
	for name, values := range r.Header {
		if name == "Cookie" {
			event.Cookies = strings.Split(strings.Join(values, "; "), "; ")
		} else {
			event.Headers[strings.ToLower(name)] = strings.Join(values, ",")
		}
	}
	for name, values := range r.URL.Query() {
		event.QueryStringParameters[name] = strings.Join(values, ",")
	}
	kind := r.Header.Get("Content-Type")
	isText := utf8.Valid(body) && (strings.HasPrefix(kind, "application/json") || strings.HasPrefix(kind, "text/"))
	if len(body) > 0 && !isText {
		event.Body, event.IsBase64Encoded = base64.StdEncoding.EncodeToString(body), true
	}
	return event
}
