package simulation

const delivered = "each delivery is made, and only when owed"

// checkDeliveries: a response follows any ending, and a hook only a success. A repeat has the key of the first.
func (w *world) checkDeliveries(h *history) {
	keys := map[string]map[string]bool{"hook": {}, "response": {}, "notice": {}}
	accepted := map[string]bool{}
	for _, d := range w.services.deliveries {
		if d.run == h.id {
			keys[d.kind][d.key], accepted[d.kind] = true, accepted[d.kind] || d.accepted
		}
	}
	if len(keys["hook"]) > 0 && h.status != "succeeded" {
		w.fail(delivered, "run %s is %s, and its hook was sent", h.id, h.status)
	}
	if len(keys["hook"]) > 1 || len(keys["response"]) > 1 {
		w.fail(delivered, "run %s sent one delivery under several keys: %v", h.id, keys)
	}
	shown := map[string]bool{}
	for _, d := range h.view.Get("deliveries").Array() {
		kind, status := d.Get("kind").Str, d.Get("status").Str
		if shown[kind] = true; status == "pending" || status == "succeeded" && !accepted[kind] {
			w.fail(delivered, "run %s shows %s, and nothing is due; accepted: %v", h.id, d.Raw, accepted)
		}
	}
	if w.plan.notifies && len(h.questions) > 0 && !shown["notice"] {
		w.fail(delivered, "run %s asked a person, and owed no notice", h.id)
	}
	s := w.operator.starts[h.row.Get("title").Str]
	if s != nil && s.run == h.id && (s.response != shown["response"] || h.status == "succeeded" && s.hook != shown["hook"]) {
		w.fail(delivered, "run %s is %s, was started with %+v, and shows %v", h.id, h.status, *s, shown)
	}
}
