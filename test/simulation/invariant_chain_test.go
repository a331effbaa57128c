package simulation

const verifies = "every chain verifies"

// checkpointEvery is how many entries the manual lets a call read.
const checkpointEvery = 32

// checkChain: a run's journal and checkpoints verify, and its row in a list says what the journal does.
func (w *world) checkChain(h *history) {
	verdict := w.ask("verify_run", object{"runId": h.id})
	if !verdict.Get("valid").Bool() || verdict.Get("headHash").Str != w.ask("get_run_handoff", object{"runId": h.id}).Get("headHash").Str {
		w.fail(verifies, "run %s does not: %s", h.id, verdict.Raw)
	}
	if verdict.Get("entries").Int() > checkpointEvery {
		w.seen["runs past a checkpoint"]++
	}
	for _, field := range []string{"status", "waitingFor", "title", "createdAt", "completedAt"} {
		if listed, read := h.row.Get(field).Raw, h.view.Get(field).Raw; listed != read {
			w.fail(verifies, "run %s is listed with the %s %s, and its journal gives %s", h.id, field, listed, read)
		}
	}
}
