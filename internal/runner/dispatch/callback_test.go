package dispatch_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

func TestARunnerGetsACallbacksAddressAndItsEchoIsRedacted(t *testing.T) {
	h := newHub(t)
	h.Register(t, testkit.Workflow("w", `steps:
  build: {description: d, execution: auto, handler: build, input_map: {notify: callbacks.built}}
  built: {description: d, execution: wait, depends_on: [build], wait: {callback: true}}`))
	r := h.runner(`"handlers":["build"]`)
	id := h.start(`"input":{}`)
	h.Settle(t)
	polled := r.poll()
	address := polled.Get("claim.handler.params.notify").Str
	polled.Want("claim.handler.params.notify~"+h.URL+"/webhooks/", "claim.hidden~"+address)
	r.about(polled, "report", fmt.Sprintf(`"output":{"echo":%q}`, address)).Want("accepted=true")
	if status, reply := h.REST(t, "", http.MethodPost, strings.TrimPrefix(address, h.URL), nil); status != http.StatusOK {
		t.Fatalf("%d %s", status, reply.Raw)
	}
	h.Do(t, "get_run_status", `"runId":%q`, id).Want("run.status=succeeded", "run.output.build.echo=[redacted:secret]")
}
