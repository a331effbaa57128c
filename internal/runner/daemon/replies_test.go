package daemon

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stepwell/stepwell/internal/connect/hubclient"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/runner/protocol"
)

func TestARunnerOutlivesBadRepliesButNotADismissal(t *testing.T) {
	replies := []struct {
		status int
		body   string
	}{
		{200, `{"claim":{"runId":"r","claimId":"c","timeoutMs":9000}}`}, {200, `{"claim":{"ru`}, {413, `{"error":"Too large."}`}, {403, "<html>"},
		{409, fmt.Sprintf(`{"error":"Replaced.","code":%q}`, protocol.CodeReplaced)},
	}
	var polls atomic.Int64
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/heartbeat") {
			fmt.Fprint(w, `{"runner":{"id":"one"},"accepted":true}`)
			return
		}
		reply := replies[polls.Add(1)-1]
		w.WriteHeader(reply.status)
		fmt.Fprint(w, reply.body)
	}))
	defer hub.Close()
	client, _ := hubclient.New(hub.URL, "token")
	r := &Runner{Config: &Config{LeaseSeconds: 60}, Hub: client, Home: t.TempDir(), Log: slog.New(slog.DiscardHandler)}
	if err := r.Run(t.Context(), func(protocol.View) {}); fault.As(err) == nil || fault.As(err).Code != protocol.CodeReplaced {
		t.Errorf("it ended after %d polls: %v", polls.Load(), err)
	}
}
