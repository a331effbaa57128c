package views

import (
	"fmt"

	"github.com/stepwell/stepwell/internal/core/engine"
)

// wordChild fills in an event about a task's child run, and leaves any other alone.
func (d *detail) wordChild(e *engine.Event) {
	switch {
	case e.Pinned != nil:
		d.Status, d.Version, d.Reason = "pinned", e.Pinned.Version, fmt.Sprintf("its children run version %d", e.Pinned.Version)
	case e.Launched != nil:
		d.Status, d.RunID, d.TimeoutAt, d.Reason = "started", e.Launched.RunID, e.Launched.Deadline, "child run "+e.Launched.RunID
	case e.Heard != nil && e.Heard.Needs == "":
		d.Status, d.Reason = "waiting", "its child run is cleaning up"
	case e.Heard != nil:
		d.Status, d.Reason = "waiting", "its child run waits for: "+string(e.Heard.Needs)
	case e.Recalled != nil:
		d.Status, d.Reason = "waiting", "its child run was cancelled"
	case e.Returned != nil:
		d.Status, d.RunID, d.Reason = "returned", e.Returned.RunID, "child run "+e.Returned.RunID+" ended as "+e.Returned.Status
	}
}
