package views

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

const (
	defaultEvents = 200
	maxEvents     = 1000
	// pageBytes of messages and data end a page early, which keeps a reply inside Lambda's limit.
	pageBytes = 512 << 10
	// countedBytes is what an event that is only counted takes of those, which bounds the work for one page.
	countedBytes = 16
)

func eventLimit(asked int) int { return min(cmp.Or(asked, defaultEvents), maxEvents) }

// read gives visit the events of each entry from the one numbered from, until it
// has had enough of them. It reads at most limit entries, and none past the one that the run was opened at.
func (n *narrator) read(ctx context.Context, from int64, limit int, visit func(events []Event, bytesSoFar int) (enough bool)) error {
	size := 0
	for entry, err := range n.entries(ctx, from, limit) {
		if err != nil {
			return err
		}
		events := slices.Collect(n.events(entry, 0))
		for i := range events {
			size += events[i].size()
		}
		if visit(events, size) {
			break
		}
	}
	return n.run.Err()
}

// size is what the event takes of pageBytes.
func (e *Event) size() int {
	if e.tally != nil {
		return countedBytes
	}
	return len(e.Message) + len(e.Data)
}

// after returns the events that follow the one numbered seq. It words no others, however many their entries hold.
func (n *narrator) after(ctx context.Context, seq int64, limit int) (page []Event, err error) {
	var from int64
	if seq > 0 {
		from, err = n.search(ctx, func(e *engine.Entry) bool { return n.count(e.Prior+int64(len(e.Events)), e.At) > seq })
		if err != nil {
			return nil, err
		}
	}
	size := 0
	for entry, err := range n.entries(ctx, from, limit) {
		if err != nil {
			return nil, err
		}
		for e := range n.events(entry, seq) {
			if page, size = add(page, e), size+e.size(); len(page) == limit {
				break
			}
		}
		if len(page) == limit || size >= pageBytes {
			break
		}
	}
	return counted(page), n.run.Err()
}

// latest returns the run's last events, with one query: an entry has at least one.
func (n *narrator) latest(ctx context.Context, limit int) (page []Event, err error) {
	err = n.read(ctx, max(0, n.run.State.Seq+1-int64(limit)), limit, func(events []Event, _ int) bool {
		for _, e := range events {
			page = add(page, e)
		}
		return false
	})
	return counted(tail(page, limit)), err
}

func tail[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }

type eventsIn struct {
	runRef
	AfterSeq int64 `json:"afterSeq" min:"0" doc:"The last seq already seen"`
	ops.Paging
	itemEvents
}

type eventsOut struct {
	Events     []Event `json:"events"`
	Total      int64   `json:"total"`
	NextCursor string  `json:"nextCursor,omitzero"`
}

func (s *Service) events(ctx context.Context, call *ops.Call, in *eventsIn) (*eventsOut, error) {
	seq, err := strconv.ParseUint(cmp.Or(in.Cursor, "0"), 10, 63)
	if err != nil {
		return nil, fault.Invalid("The cursor does not belong to this list. Pass the last page's nextCursor, or leave it out to start again.")
	}
	r, err := s.Runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	n := narrate(call, r)
	n.itemEvents = in.itemEvents
	out := &eventsOut{Total: n.total()}
	out.Events, err = n.after(ctx, max(in.AfterSeq, int64(seq)), eventLimit(in.Limit))
	if last := tail(out.Events, 1); len(last) > 0 && last[0].Seq < out.Total {
		out.NextCursor = strconv.FormatInt(last[0].Seq, 10)
	}
	return out, err
}

// line blanks control characters, so that a user's text can neither forge a line nor drive a terminal.
func (e *Event) line() string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r >= 0x7f && r < 0xa0 {
			return ' '
		}
		return r
	}, fmt.Sprintf("[%s] %s: %s", e.CreatedAt, e.Type, e.Message))
}

// Moment is one entry of a timeline.
type Moment struct {
	At   stamp.Time `json:"ts"`
	Kind string     `json:"kind"`
	// Source is the identity that caused it, or hub.
	Source  string    `json:"source"`
	Payload jsonx.Raw `json:"payload"`
}

func (e *Event) moments() (list []Moment) {
	source := cmp.Or(e.By, "hub")
	if e.Type == typeArtifact {
		return []Moment{{e.CreatedAt, "artifact", source, e.Data}}
	}
	if e.transition != nil {
		list = append(list, Moment{e.CreatedAt, "status", source, jsonx.Must(e.transition)})
	}
	return append(list, Moment{e.CreatedAt, "event", source, jsonx.Must(struct {
		ID      string    `json:"id"`
		Seq     int64     `json:"seq"`
		Type    string    `json:"type"`
		Message string    `json:"message"`
		Data    jsonx.Raw `json:"data"`
	}{e.ID, e.Seq, e.Type, e.Message, e.Data})})
}

// Stretch is a part of a timeline.
type Stretch struct {
	Entries   []Moment   `json:"entries"`
	NextSince stamp.Time `json:"nextSince,omitzero"`
	Truncated bool       `json:"truncated"`
}

// stretch returns what happened after since. It holds whole journal entries,
// whose times rise strictly, so no page splits a timestamp.
func (n *narrator) stretch(ctx context.Context, since stamp.Time, limit int) (page Stretch, err error) {
	r := n.run
	page.NextSince = since
	var from int64
	switch {
	case since >= r.State.UpdatedAt:
		return page, nil
	case since >= r.State.CreatedAt:
		if from, err = n.search(ctx, func(e *engine.Entry) bool { return e.At > since }); err != nil {
			return page, err
		}
	}
	var told []Event
	transitions := 0 // Each makes two moments.
	err = n.read(ctx, from, limit, func(events []Event, size int) bool {
		for _, e := range events {
			if told, page.NextSince = add(told, e), e.CreatedAt; e.transition != nil {
				transitions++
			}
		}
		return len(told)+transitions >= limit || size >= pageBytes
	})
	for _, e := range counted(told) {
		page.Entries = append(page.Entries, e.moments()...)
	}
	page.Truncated = page.NextSince < r.State.UpdatedAt
	return page, err
}

type timelineIn struct {
	runRef
	Since stamp.Time `json:"since" alias:"cursor" doc:"The last reply's nextSince"`
	Limit int        `json:"limit" min:"1"`
	itemEvents
}

type timelineOut struct {
	RunID      string       `json:"runId"`
	Status     run.Status   `json:"status"`
	WaitingFor engine.Party `json:"waitingFor,omitzero"`
	Stretch
	Limit int        `json:"limit"`
	Since stamp.Time `json:"since,omitzero"`
}

func (s *Service) timeline(ctx context.Context, call *ops.Call, in *timelineIn) (*timelineOut, error) {
	r, err := s.Runs.Open(ctx, call, in.RunID)
	if err != nil {
		return nil, err
	}
	summary := r.Summary()
	out := &timelineOut{RunID: summary.ID, Status: summary.Status, WaitingFor: summary.WaitingFor, Limit: eventLimit(in.Limit), Since: in.Since}
	n := narrate(call, r)
	n.itemEvents = in.itemEvents
	out.Stretch, err = n.stretch(ctx, in.Since, out.Limit)
	return out, cmp.Or(err, r.Err())
}
