package views

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/runner/dispatch"
)

type logsOut struct {
	Text       string `json:"text"`
	NextCursor string `json:"nextCursor,omitzero"`
	// FollowCursor is where this page ends, even if nothing follows yet.
	FollowCursor string `json:"followCursor"`
}

// logs merges a page of events with what runners printed meanwhile. Its cursor
// is that of the events, then a dash and the last batch of lines, if there was one.
func (s *Service) logs(ctx context.Context, call *ops.Call, in *eventsIn) (*logsOut, error) {
	events := *in
	events.Limit = cmp.Or(in.Limit, maxEvents)
	var batch int
	if seq, after, ok := strings.Cut(in.Cursor, "-"); ok {
		if n, err := strconv.Atoi(after); err == nil && n > 0 {
			events.Cursor, batch = seq, n
		}
	}
	page, err := s.events(ctx, call, &events)
	if err != nil {
		return nil, err
	}
	lines := slices.Clone(page.Events)
	for b, err := range dispatch.Log(ctx, call, in.RunID, batch) {
		if err != nil {
			return nil, err
		}
		if page.NextCursor != "" && b.At > page.Events[len(page.Events)-1].CreatedAt {
			break
		}
		batch = b.Seq
		for _, line := range b.Lines {
			lines = append(lines, Event{CreatedAt: b.At, Type: "log", Message: b.Task + ": " + line})
		}
	}
	slices.SortStableFunc(lines, func(a, b Event) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) })
	var text strings.Builder
	for _, e := range lines {
		text.WriteString(e.line() + "\n")
	}
	end := cmp.Or(events.Cursor, strconv.FormatInt(in.AfterSeq, 10))
	if n := len(page.Events); n > 0 {
		end = strconv.FormatInt(page.Events[n-1].Seq, 10)
	}
	if batch > 0 {
		end += "-" + strconv.Itoa(batch)
	}
	if page.NextCursor != "" {
		page.NextCursor = end
		// Over REST the text is the whole reply.
		fmt.Fprintf(&text, "(The log goes on: pass cursor=%s.)\n", page.NextCursor)
	}
	return &logsOut{text.String(), page.NextCursor, end}, nil
}
