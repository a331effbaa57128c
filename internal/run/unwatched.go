package run

import (
	"slices"

	"github.com/stepwell/stepwell/internal/core/engine"
)

// Unwatched reports whether a run began with no caller who follows it, so that its troubles are the operator's to hear of.
func Unwatched(origin engine.Origin) bool {
	return !slices.Contains([]string{"", "token", "mcp", "hub-rerun", "hub-retry"}, origin.Type)
}
