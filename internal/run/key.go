package run

import (
	"context"

	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Key names the latest run that was started for one intent. It belongs to no caller, and never expires.
type Key struct {
	// Scope is usually a workflow's id.
	Scope, Name string
}

func (k Key) id() string { return digest.Of(jsonx.Must([]string{k.Scope, k.Name})) }

type keyRecord struct {
	ID    string `json:"id"`
	RunID string `json:"runId"`
}

var keyRecords = store.Collection[keyRecord]{Name: "runkey", Spread: true, ID: func(k *keyRecord) string { return k.ID }}

// Keyed returns the run that a key has, or nil. Purging a run frees its key.
func (s *Service) Keyed(ctx context.Context, call *ops.Call, key Key) (*Run, error) {
	record, err := keyRecords.Get(ctx, call.Tx, key.id())
	if record == nil {
		return nil, err
	}
	return s.Find(ctx, call, record.RunID)
}

// TakeKey stages the key as r's, on condition that it is still as Keyed saw it.
func (r *Run) TakeKey(key Key) { keyRecords.Put(r.call.Tx, &keyRecord{key.id(), r.State.ID}) }
