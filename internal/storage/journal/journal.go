// Package journal stores a run as a chain of immutable entries.
//
// An entry is written at the next sequence number, on condition that the number
// is free. That one conditional put is the run's lock and its audit trail: the
// loser of a race reads the winner's entry and decides again. Each entry's hash
// covers the hash before it, and every checkpointEvery-th entry also carries the
// state after it, so one query of the latest entries loads any run.
package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const checkpointEvery = 32

// ErrNotFound reports that no run has the id.
var ErrNotFound = errors.New("journal: no such run")

// Definitions finds the workflow that a run is pinned to.
type Definitions interface {
	Definition(ctx context.Context, tx *store.Tx, bundle string) (*definition.Definition, error)
}

// Head is a run as of one entry. It is immutable.
type Head struct {
	Def   *definition.Definition
	State *engine.State
	Hash  string
	// refolded says that the run's last checkpoint is another fold's, so that its next entry should have a new one.
	refolded bool
}

// Empty returns the head of a run that has no entry yet. Its chain starts from
// its id, so entries cannot be moved from one run to another.
func Empty(id string, def *definition.Definition) *Head {
	return &Head{Def: def, State: engine.New(id, def), Hash: id}
}

// Journal reads and appends entries. What it caches is immutable, and it asks
// the store for newer entries on every load, so many processes may share a run.
type Journal struct {
	defs   Definitions
	heads  heads
	values *memlimit.Cache[jsonx.Raw]
	trees  *memlimit.Cache[*jsonx.Tree]
}

// New makes a Journal.
func New(defs Definitions) *Journal {
	return &Journal{defs: defs, heads: newHeads(), values: newValues(), trees: newTrees()}
}

// Load returns a run's latest head, with one query unless its last checkpoint is another fold's.
func (j *Journal) Load(ctx context.Context, tx *store.Tx, id string) (*Head, error) {
	q := store.Query{PK: partition(id), Descending: true, Limit: checkpointEvery}
	head, _ := j.heads.Get(id)
	if head != nil && head.State.Seq > 0 {
		// The cached entry is read too: the run may have been purged or restored since.
		q.After = sortKey(head.State.Seq - 1)
	}
	items, err := tx.Query(ctx, q)
	if err != nil {
		return nil, err
	}
	var newer []*Record
	for i := range items {
		if head != nil && isRecordOf(items[i].Data, head.Hash) {
			return j.fold(head, newer)
		}
		r, err := decode(&items[i])
		if err != nil {
			return nil, err
		}
		if r.Entry.Seq == 0 || r.seal.Fold == Fold {
			return j.resume(j.stored(ctx, tx, id), r, newer)
		}
		if checkpointDue(r.Entry.Seq) {
			return j.refold(ctx, tx, id)
		}
		newer = append(newer, r)
	}
	switch {
	case head != nil:
		j.heads.Remove(id)
		return j.Load(ctx, tx, id)
	case len(items) > 0:
		return nil, fmt.Errorf("journal: run %s has lost entries", id)
	default:
		return nil, ErrNotFound
	}
}

// refold loads a run from its first entry.
func (j *Journal) refold(ctx context.Context, tx *store.Tx, id string) (head *Head, err error) {
	var page []*Record
	for r, err := range Records(ctx, tx, id, 0, verifyPage) {
		if err == nil && head == nil {
			head, err = j.stored(ctx, tx, id).origin(r)
		}
		if err == nil && len(page) == verifyPage {
			head, err = head.after(page...)
			page = page[:0]
		}
		if err != nil {
			return nil, err
		}
		page = append(page, r)
	}
	if head == nil {
		return nil, ErrNotFound
	}
	slices.Reverse(page)
	return j.fold(head, page)
}

// resume starts from a run's first entry, or from one that has a checkpoint.
func (j *Journal) resume(src source, r *Record, newer []*Record) (*Head, error) {
	if r.Entry.Seq == 0 {
		head, err := src.origin(r)
		if err != nil {
			return nil, err
		}
		return j.fold(head, append(newer, r))
	}
	state, err := src.checkpoint(r)
	if err != nil {
		return nil, err
	}
	def, err := src.definition(state.Start.Bundle)
	if err != nil {
		return nil, err
	}
	return j.fold(&Head{Def: def, State: state, Hash: r.Hash}, newer)
}

// fold applies records, given newest first, and caches the result.
func (j *Journal) fold(head *Head, records []*Record) (*Head, error) {
	slices.Reverse(records)
	next, err := head.after(records...)
	if err != nil {
		return nil, fmt.Errorf("journal: run %s: %w", head.State.ID, err)
	}
	j.heads.Add(next.State.ID, next)
	return next, nil
}

// after checks that the records continue the chain, and applies them.
func (h *Head) after(records ...*Record) (*Head, error) {
	if len(records) == 0 {
		return h, nil
	}
	hash, refolded := h.Hash, h.refolded
	entries := make([]*engine.Entry, len(records))
	for i, r := range records {
		if hash = link(hash, r.Raw); hash != r.Hash {
			return nil, unlinked(r)
		}
		entries[i] = r.Entry
		if !r.Checkpoint.IsZero() {
			refolded = r.seal.Fold != Fold
		}
	}
	state, err := engine.Apply(h.Def, h.State, entries...)
	if err != nil {
		return nil, broken("%v", err)
	}
	return &Head{Def: h.Def, State: state, Hash: hash, refolded: refolded}, nil
}

func unlinked(r *Record) error {
	return broken("entry %d does not match its hash: it or one before it was changed or removed", r.Entry.Seq)
}

// Redact returns raw without any secret in it.
type Redact func(ctx context.Context, raw jsonx.Raw) (jsonx.Raw, error)

// Turn starts a turn on head. The turn reads large values under ctx.
func (j *Journal) Turn(ctx context.Context, tx *store.Tx, head *Head, now stamp.Time, by engine.Actor, redact Redact) *engine.Turn {
	return engine.NewTurn(head.Def, head.State, now, by, &world{ctx: ctx, tx: tx, journal: j, runID: head.State.ID, redact: redact})
}

// Append stages a turn's entry in tx, and returns the head that the run has once tx commits.
func (j *Journal) Append(ctx context.Context, tx *store.Tx, head *Head, t *engine.Turn) (*Head, error) {
	entry, checkpoint := sealedEntry{Entry: &t.Entry}, engine.Value{}
	if checkpointDue(t.Seq) || head.refolded {
		checkpoint = t.Checkpoint()
		entry.Seal = sealOf(checkpoint)
	}
	raw, err := jsonx.Marshal(&entry)
	if err != nil {
		return nil, err
	}
	r := Record{Hash: link(head.Hash, raw), Raw: raw, Checkpoint: checkpoint}
	id := t.State.ID
	if len(t.Apart) > 0 {
		tx.IfLost(func(ctx context.Context) { sweepIfBuried(ctx, tx.DB(), id) })
	}
	if err := storeApart(ctx, tx.DB(), id, t.Apart); err != nil {
		return nil, err
	}
	for hash, value := range t.Apart {
		if hash != r.Checkpoint.SHA256 {
			j.values.Add(hash, value)
		}
	}
	tx.Create(store.Item{Key: store.Key{PK: partition(id), SK: sortKey(t.Seq)}, Data: r.encode()})
	next := &Head{Def: head.Def, State: t.State, Hash: r.Hash}
	tx.After(func(context.Context) { j.heads.Add(id, next) })
	return next, nil
}

// putsAtOnce is for an entry that reports many items, each with a large result.
const putsAtOnce = 16

func storeApart(ctx context.Context, db *store.DB, runID string, values map[string]jsonx.Raw) error {
	if len(values) == 0 {
		return nil
	}
	puts, ctx := errgroup.WithContext(ctx)
	puts.SetLimit(putsAtOnce)
	for hash, value := range values {
		puts.Go(func() error { return db.Blobs.Put(ctx, valueKey(runID, hash), value) })
	}
	return puts.Wait()
}

// world is an engine.World for the length of one turn.
type world struct {
	ctx     context.Context
	tx      *store.Tx
	journal *Journal
	runID   string
	redact  Redact
}

func (w *world) Redact(raw jsonx.Raw) (jsonx.Raw, error) { return w.redact(w.ctx, raw) }

func (w *world) Load(v engine.Value) (jsonx.Raw, error) {
	if err := memlimit.Take(w.ctx, v.Size); err != nil {
		return nil, err
	}
	if raw, ok := w.journal.values.Get(v.SHA256); ok {
		return raw, nil
	}
	raw, err := w.journal.stored(w.ctx, w.tx, w.runID).value(v)
	if err == nil {
		w.journal.values.Add(v.SHA256, raw)
	}
	return raw, err
}

func (w *world) Remember(key string, load func() *jsonx.Tree) *jsonx.Tree {
	tree, ok := w.journal.trees.Get(key)
	if !ok {
		if tree = load(); tree != nil {
			w.journal.trees.Add(key, tree)
		}
	}
	return tree
}

func (*world) Token() string { return rand.Text()[:16] }
