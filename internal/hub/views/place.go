package views

import "github.com/stepwell/stepwell/internal/core/engine"

func placeEvent(p *engine.Place) Event {
	switch d := (detail{Reason: p.Key}); p.Stage {
	case engine.PlaceWanted:
		return event("run.place_needed", "Needs a place under its workflow's concurrency", d)
	case engine.PlaceQueued:
		return event("run.queued", "Queued behind runs with the same concurrency key", d)
	case engine.PlaceTaken:
		return started()
	default:
		return event("run.place_left", "Made way for the next run with its concurrency key", d)
	}
}
