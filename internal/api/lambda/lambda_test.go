package lambda_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/stepwell/stepwell/internal/api/gateway"
	"github.com/stepwell/stepwell/internal/api/lambda"
	"github.com/stepwell/stepwell/internal/ops"
)

type show struct{}

func (show) Serve(w http.ResponseWriter, r *http.Request, origin ops.Origin, body []byte) {
	fmt.Fprint(w, origin.BaseURL, " ", r.URL, " ", r.Header.Get("X-Note"), " ", len(body))
}

func event(stage, path string) events.APIGatewayV2HTTPRequest {
	e := events.APIGatewayV2HTTPRequest{RawPath: path, Headers: map[string]string{"x-NOTE": "hi"}}
	e.RequestContext.Stage, e.RequestContext.DomainName, e.RequestContext.HTTP.Method = stage, "localhost", "POST"
	return e
}

func expect(t *testing.T, e events.APIGatewayV2HTTPRequest, status int, body string) {
	t.Helper()
	reply, err := lambda.Handler(gateway.New(gateway.Config{Dev: true, MCP: show{}, API: show{}}))(t.Context(), e)
	if err != nil || reply.StatusCode != status || !strings.Contains(reply.Body, body) {
		t.Errorf("got %+v, %v; want %d %s", reply, err, status, body)
	}
}

func TestStageLeavesThePathAndStaysInLinks(t *testing.T) {
	expect(t, event("prod", "/prod/api/me"), 200, "https://localhost/prod /api/me hi 0")
	expect(t, event("prod", "/prod"), 200, "https://localhost/prod / hi 0")
	expect(t, event("prod", "/products"), 200, "https://localhost /products hi 0")
	expect(t, event("$default", "/api/50% a?b#c"), 200, "https://localhost /api/50%25%20a%3Fb%23c hi 0")

	local := event("$default", "/api/a/b")
	local.RawQueryString, local.Headers["Host"], local.Headers["X-Forwarded-Proto"] = "q=1%262", "127.0.0.1:3000", "http"
	expect(t, local, 200, "http://127.0.0.1:3000 /api/a/b?q=1%262 hi 0")
}

func TestLimitCountsDecodedBytes(t *testing.T) {
	e := event("$default", "/mcp")
	e.IsBase64Encoded = true
	e.Body = base64.StdEncoding.EncodeToString(make([]byte, 1<<20))
	expect(t, e, 200, "hi 1048576")
	e.Body = base64.StdEncoding.EncodeToString(make([]byte, 1<<20+1))
	expect(t, e, 413, `{"error":"Request body too large"}`)
	e.Body = "!!!!"
	expect(t, e, 400, "could not be read")
}

func TestBinaryRepliesCookiesAndRequestIDs(t *testing.T) {
	var log bytes.Buffer
	ctx := ops.WithLogger(t.Context(), slog.New(slog.NewTextHandler(&log, nil)))
	ctx = lambdacontext.NewContext(ctx, &lambdacontext.LambdaContext{AwsRequestID: "l1"})
	e := event("$default", "/")
	e.RequestContext.RequestID, e.Cookies = "g1", []string{"a=1", "b=2"}
	reply, err := lambda.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ops.Logger(r.Context()).Info("served")
		for _, cookie := range r.Cookies() {
			http.SetCookie(w, cookie)
		}
		_, _ = w.Write([]byte{0xff, 0})
	}))(ctx, e)
	if err != nil || !reply.IsBase64Encoded || reply.Body != "/wA=" || len(reply.Cookies) != 2 || !strings.Contains(log.String(), "api_request_id=g1 request_id=l1") {
		t.Errorf("got %+v, %v, and the log %s", reply, err, &log)
	}
}

func TestReplyPastLambdasLimitIsExplained(t *testing.T) {
	for text, status := range map[string]int{"a": 200, `"`: 413} {
		reply, err := lambda.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, strings.Repeat(text, 4<<20))
		}))(t.Context(), event("$default", "/"))
		if err != nil || reply.StatusCode != status {
			t.Errorf("4 MiB of %s: got %d, %v", text, reply.StatusCode, err)
		}
	}
}
