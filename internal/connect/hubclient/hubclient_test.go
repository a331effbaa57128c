package hubclient_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stepwell/stepwell/internal/connect/hubclient"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/testkit"
)

func TestAWriteWhoseReplyIsLostHappensOnce(t *testing.T) {
	hub := testkit.New(t, testkit.Live())
	hub.Register(t, testkit.Workflow("w", "steps:\n  think: {description: Think., execution: agent}\n"))
	target, _ := url.Parse(hub.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	var requests atomic.Int32
	proxy.ModifyResponse = func(r *http.Response) error {
		if requests.Add(1) == 1 {
			r.StatusCode = http.StatusBadGateway
		}
		return nil
	}
	flaky := httptest.NewServer(proxy)
	defer flaky.Close()
	client, err := hubclient.New(flaky.URL, testkit.OwnerToken)
	if err == nil {
		err = client.Post(t.Context(), "/workflows/w/run", struct{}{}, nil)
	}
	if runs := hub.Do(t, "list_runs", nil).Get("total").Int(); err != nil || runs != 1 || requests.Load() != 2 {
		t.Fatalf("%d requests made %d runs: %v", requests.Load(), runs, err)
	}
	refusal := fault.As(client.Post(t.Context(), "/workflows/none/run", struct{}{}, nil))
	if refusal == nil || refusal.Code != "workflow_not_found" || requests.Load() != 3 {
		t.Errorf("a refusal came as %+v, after %d requests in all", refusal, requests.Load())
	}
}
