package journal

import (
	"context"
	"errors"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// source holds what a run's records refer to by hash: the store, or an export.
type source struct {
	runID      string
	definition func(bundle string) (*definition.Definition, error)
	// read returns blob.ErrNotFound for a value that is missing.
	read func(hash string) ([]byte, error)
}

func (j *Journal) stored(ctx context.Context, tx *store.Tx, runID string) source {
	return source{
		runID:      runID,
		definition: func(bundle string) (*definition.Definition, error) { return j.defs.Definition(ctx, tx, bundle) },
		read:       func(hash string) ([]byte, error) { return blob.Read(ctx, tx.DB().Blobs, valueKey(runID, hash)) },
	}
}

func (r *Record) bundle() (string, error) {
	if len(r.Entry.Events) == 0 || r.Entry.Events[0].Started == nil {
		return "", broken("the first entry does not start the run")
	}
	return r.Entry.Events[0].Started.Bundle, nil
}

// apart lists every value that the record refers to by hash.
func (r *Record) apart() []engine.Value {
	values := r.Entry.ValuesApart()
	if r.Checkpoint.SHA256 != "" {
		values = append(values, r.Checkpoint)
	}
	return values
}

// origin returns the head that a run's first record follows.
func (s source) origin(first *Record) (*Head, error) {
	bundle, err := first.bundle()
	if err != nil {
		return nil, err
	}
	def, err := s.definition(bundle)
	if err != nil {
		return nil, err
	}
	return Empty(s.runID, def), nil
}

func (s source) value(v engine.Value) (jsonx.Raw, error) {
	raw, err := s.read(v.SHA256)
	switch {
	case errors.Is(err, blob.ErrNotFound):
		return nil, broken("the value %s is missing", v.SHA256)
	case err != nil:
		return nil, err
	case digest.Of(raw) != v.SHA256:
		return nil, broken("the value %s does not match its hash", v.SHA256)
	}
	return raw, nil
}
