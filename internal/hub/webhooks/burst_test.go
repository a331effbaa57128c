package webhooks_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
)

func TestABurstOfSignedDeliveriesLosesNone(t *testing.T) {
	const burst = 150
	h := listening(t, "trigger: {type: webhook, auth: {mode: github, secret_from: HOOK}, dedup: {id_from: headers.x-github-delivery}}")
	var senders sync.WaitGroup
	now := make(chan struct{})
	for i := range burst {
		senders.Go(func() {
			body := fmt.Sprintf(`{"n":%d}`, i)
			<-now
			response, reply, err := h.Send(t.Context(), "", http.MethodPost, orders, body, "X-GitHub-Delivery", fmt.Sprint(i), "X-Hub-Signature-256", "sha256="+hexMAC(body))
			if err != nil || response.StatusCode != http.StatusAccepted {
				t.Errorf("delivery %d: %s, %v", i, reply, err)
			}
		})
	}
	close(now)
	senders.Wait()
	h.Do(t, "list_runs", `"limit":200`).Want(fmt.Sprint("runs.#=", burst))
}
