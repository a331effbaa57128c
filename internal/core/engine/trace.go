package engine

import (
	"cmp"
	"strings"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
)

// The limits of a stored trace.
const (
	TraceEntries = 100
	TraceBytes   = 51200

	traceEventRunes  = 100
	traceStringRunes = 500
	traceDataKeys    = 20
)

// TraceEntry is one thing that an agent did on the way to its answer.
type TraceEntry struct {
	Event     string    `json:"event" required:"true"`
	Timestamp string    `json:"timestamp,omitzero"`
	Data      jsonx.Raw `json:"data,omitzero" doc:"Scalar values only"`
}

// CheckTrace refuses entries whose data is not flat.
func CheckTrace(entries []TraceEntry) error {
	for i, e := range entries {
		for key, value := range jsonx.Members(e.Data) {
			if kind := value.Kind(); kind == '{' || kind == '[' {
				return invalid("invalid_arguments", "Trace entry %d: data.%s must be a string, a number, a boolean or null.", i, shorten.To(key, traceEventRunes))
			}
		}
	}
	return nil
}

// StoredTrace trims entries to the limits and numbers them; it is nil for none.
func StoredTrace(entries []TraceEntry) jsonx.Raw {
	type numbered struct {
		Seq int `json:"seq"`
		TraceEntry
	}
	var kept []jsonx.Raw
	size := 0
	for i, e := range entries {
		e.Event = cmp.Or(shorten.To(strings.TrimSpace(e.Event), traceEventRunes), "unknown_event")
		if strings.HasPrefix(e.Event, "trace.") { // The engine's own events cannot be forged.
			continue
		}
		e.Data = trimData(e.Data)
		raw := jsonx.Must(numbered{len(kept) + 1, e})
		if size += len(raw); len(kept) < TraceEntries && size <= TraceBytes {
			kept = append(kept, raw)
			continue
		}
		reason := "byte_limit"
		if len(kept) == TraceEntries {
			reason = "count_limit"
		}
		kept = append(kept, jsonx.Must(numbered{len(kept) + 1, TraceEntry{Event: "trace.truncated", Data: jsonx.Must(struct {
			Submitted int    `json:"submitted"`
			Stored    int    `json:"stored_before_sentinel"`
			Discarded int    `json:"discarded"`
			Reason    string `json:"reason"`
		}{len(entries), len(kept), len(entries) - i, reason})}}))
		break
	}
	if kept == nil {
		return nil
	}
	return jsonx.Must(kept)
}

func trimData(data jsonx.Raw) (trimmed jsonx.Raw) {
	keys := 0
	for key, value := range jsonx.Members(data) {
		if keys++; keys > traceDataKeys {
			break
		}
		var text string
		if len(value) > traceStringRunes && jsonx.Unmarshal(value, &text) == nil {
			value = jsonx.Must(shorten.To(text, traceStringRunes))
		}
		trimmed = jsonx.Set(trimmed, key, value)
	}
	return trimmed
}
