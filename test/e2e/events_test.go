package e2e

import (
	"fmt"
	"testing"

	"github.com/stepwell/stepwell/test/e2e/rig"
)

const waitingSource = `
id: order
name: Order
version: 1
concurrency: {key: run.params.order, on_full: cancel_previous}
services: {books: {adapter: books}}
steps:
  paid: {description: Wait for the money., execution: wait, wait: {event: paid, key: run.params.order}}
  shipped: {description: Wait for the parcel., execution: wait, depends_on: [paid], wait: {event: shipped, key: run.params.order}}
  close:
    description: Close the books.
    execution: finalizer
    on_outcome: always
    uses_service: books
    request: {method: POST, path: /closed}
    input_map: {status: run.status, paid: "${{ steps.paid?.payload?.amount ?? 0 }}"}
`

const paymentSource = `
id: payment
name: Payment
version: 1
services: {hub: {adapter: stepwell}}
steps:
  wake:
    description: Tell the order.
    execution: auto
    uses_service: hub
    service_method: create
    operation: send_event
    input_map: {event: {$literal: paid}, key: run.params.order, payload: run.params}
`

const impatientSource = `
id: impatient
name: Impatient
version: 1
timeout_seconds: 2
steps:
  order: {description: Wait for an order., execution: workflow, workflow: order}
`

// The jobs use no event by key, and neither displace a run nor time one out.
func TestEventsDisplacementAndTimeoutsOnRealProcesses(t *testing.T) {
	t.Parallel()
	rig.Each(t, rig.OverHTTP, func(t *testing.T, way rig.Way) {
		w := newWorld(t, way)
		w.serve("POST /closed", "200 {}")
		for id, source := range map[string]string{"order": waitingSource, "payment": paymentSource, "impatient": impatientSource} {
			rig.Write(t, w.project, id+"/workflow.yaml", source)
			w.install(t, id)
		}
		displaced := w.launch(t, "order", `{"order":"o-1"}`)
		w.reach(t, displaced, "run.waitingFor", "event")
		order := w.launch(t, "order", `{"order":"o-1"}`)
		w.reach(t, order, "run.waitingFor", "event")
		w.ends(t, displaced, "cancelled")
		w.wrote(t, `POST /closed {"status":"cancelled","paid":0}`)

		expect(t, w.Call(t, "send_event", `{"event":"shipped","key":"o-1","payload":{},"idempotencyKey":"early"}`), "status", "sent")
		w.Crash(t)
		w.ends(t, w.launch(t, "payment", `{"order":"o-1","amount":40}`), "succeeded")
		w.reach(t, order, "run.concurrency.place", "left")
		w.wrote(t, `POST /closed {"status":"succeeded","paid":40}`)

		parent := w.launch(t, "impatient", `{"order":"o-2"}`)
		w.ends(t, parent, "timed_out")
		child := w.Call(t, "list_runs", fmt.Sprintf(`{"parent":%q}`, parent)).Get("runs.0.id").Str
		w.reach(t, child, "run.concurrency.place", "left")
		w.wrote(t, `POST /closed {"status":"cancelled","paid":0}`)
	})
}
