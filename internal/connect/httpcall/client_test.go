package httpcall

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

func TestCallsAtOnceFindTheirConnectionsAgain(t *testing.T) {
	const calls = 200
	var arrived sync.WaitGroup
	var peers sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peers.Store(r.RemoteAddr, true)
		arrived.Done()
		arrived.Wait()
		_, _ = io.WriteString(w, "ok")
	}))
	defer server.Close()
	for range 2 {
		arrived.Add(calls)
		var wave sync.WaitGroup
		for range calls {
			wave.Go(func() {
				if _, err := (Client{}).Get(t.Context(), server.URL, 2); err != nil {
					t.Error(err)
					arrived.Done()
				}
			})
		}
		wave.Wait()
	}
	connections := 0
	for range peers.Range {
		connections++
	}
	if connections != calls {
		t.Errorf("two waves of %d calls made %d connections", calls, connections)
	}
}
