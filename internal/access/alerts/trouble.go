package alerts

import (
	"crypto/rand"

	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// The values of Trouble.Type.
const (
	RunFailed      = "run.failed"
	RunBlocked     = "run.blocked"
	RunStalled     = "run.stalled"
	ScheduleBroken = "schedule.broken"
)

// Trouble is word for notifiers that the scheduler has yet to pass on. It commits with what it
// tells of, as a record of its own, so no two commits race for it. Who hears it is settled later.
type Trouble struct {
	ID    string     `json:"id"`
	At    stamp.Time `json:"at"`
	Type  string     `json:"type"`
	Title string     `json:"title"`
	Cause string     `json:"cause"`
	// It is about a run, or about schedules.
	RunID       string   `json:"runId,omitzero"`
	ScheduleIDs []string `json:"scheduleIds,omitempty"`
	// The notifiers are those of Bundle. Without one, they are those that the workflow has
	// now: for a run, the workflow of its topmost parent, and only if that run is unattended.
	Workflow string `json:"workflow,omitzero"`
	Bundle   string `json:"bundle,omitzero"`
	// Asked says that notifiers of approvals hear of it already.
	Asked bool `json:"asked,omitzero"`
}

// TroublesDue is the partition of Index4 that holds the troubles, each under its time, a space and its id.
const TroublesDue = "troubles-due"

// Troubles are found through TroublesDue.
var Troubles = store.Collection[Trouble]{
	Name: "trouble", Spread: true, ID: func(t *Trouble) string { return t.ID },
	Indexes: func(t *Trouble) store.IndexKeys {
		return store.IndexKeys{3: {PK: TroublesDue, SK: t.At.String() + " " + t.ID}}
	},
}

const (
	titleRunes = 300
	causeRunes = 500
)

// Tell stages a trouble in tx.
func Tell(tx *store.Tx, now stamp.Time, t Trouble) {
	t.ID, t.At = rand.Text(), now
	t.Title, t.Cause = shorten.To(t.Title, titleRunes), shorten.To(t.Cause, causeRunes)
	Troubles.Overwrite(tx, &t)
}
