package ops

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// KeyArgument names the idempotency key among the arguments.
const KeyArgument = "idempotencyKey"

// CodeIdempotencyConflict is the code of a key that comes back with other arguments.
const CodeIdempotencyConflict = "idempotency_conflict"

const (
	keyLifetime  = 30 * 24 * time.Hour
	maxKeyLength = 255.0
)

// keyRecord is a used key. It commits with the effect, so a key is never "in progress".
type keyRecord struct {
	ID        string     `json:"id"`
	Hash      string     `json:"hash"`
	Reply     jsonx.Raw  `json:"reply"`
	Status    int        `json:"status,omitzero"`
	Target    string     `json:"target,omitzero"`
	RunID     string     `json:"runId,omitzero"`
	ExpiresAt stamp.Time `json:"expiresAt"`
	// Purged says that Reply went with its run.
	Purged bool `json:"purged,omitzero"`
}

var keyRecords = store.Collection[keyRecord]{
	Name:      "idempotency",
	ID:        func(r *keyRecord) string { return r.ID },
	ExpiresAt: func(r *keyRecord) stamp.Time { return r.ExpiresAt },
	Indexes: func(r *keyRecord) store.IndexKeys {
		if r.RunID == "" || r.Purged {
			return store.IndexKeys{}
		}
		return store.IndexKeys{{PK: repliesOf(r.RunID), SK: r.ID}}
	},
	Spread: true,
}

func repliesOf(runID string) string { return "replies#" + runID }

// EraseReplies deletes the stored replies that show a run. Their keys stay used, so a late repeat starts nothing.
func EraseReplies(ctx context.Context, db *store.DB, runID string) error {
	for r, err := range keyRecords.All(ctx, db.Begin(), store.Query{Index: store.Index1, PK: repliesOf(runID)}) {
		if err != nil {
			return err
		}
		blank := func(tx *store.Tx, _ store.Key) {
			keyRecords.Overwrite(tx, &keyRecord{ID: r.ID, Hash: r.Hash, RunID: runID, Purged: true, ExpiresAt: r.ExpiresAt})
		}
		if err := db.EraseWith(ctx, store.Query{PK: keyRecords.Key(r.ID).PK}, nil, blank); err != nil {
			return err
		}
	}
	return nil
}

// addKey declares the key argument. Core tools list it only when they need it, to keep tools/list small.
func (s *shape) addKey(spec *Spec) {
	if _, declared := s.find(KeyArgument); declared {
		panic("ops: " + spec.Name + " declares an idempotency key without OwnKey")
	}
	s.fields = append(slices.Clip(s.fields), &field{
		name:     KeyArgument,
		doc:      "A new UUID for each intent; repeat it on a retry.",
		shape:    &shape{typ: typeString},
		required: spec.NeedsKey,
		unlisted: !spec.NeedsKey && (spec.Step || spec.Core),
		rules:    rules{min: new(1.0), max: new(maxKeyLength)},
	})
}

// idempotencyKey is a call's claim on a key. A nil one, for a call without a key, does nothing.
type idempotencyKey struct{ id, hash string }

// newKey hashes the decoded input, so aliases, spellings and unknown arguments make no difference.
func (v *invocation) newKey() (*idempotencyKey, error) {
	if v.decoded.key == "" {
		return nil, nil
	}
	lenient := jsontext.AllowInvalidUTF8(true)
	// Leaving out zero fields keeps a hash the same when an operation gains an argument.
	data, err := json.Marshal(v.decoded.in, lenient, json.OmitZeroStructFields(true))
	if err != nil {
		return nil, err
	}
	canonical := jsonx.Raw(data)
	if err := canonical.Canonicalize(lenient, jsontext.CanonicalizeRawInts(false)); err != nil {
		return nil, err
	}
	id := jsonx.Must([]string{v.call.Caller.ID, v.op.Name, v.decoded.key})
	// The key is not stored, so salting with it keeps a secret argument from being guessed from its hash.
	return &idempotencyKey{id: digest.Of(id), hash: digest.Of(slices.Concat(id, canonical))}, nil
}

// find returns the key's record, or nil. The store may keep an expired one for days.
func (k *idempotencyKey) find(ctx context.Context, tx *store.Tx, now stamp.Time) (*keyRecord, error) {
	if k == nil {
		return nil, nil
	}
	record, err := keyRecords.Get(ctx, tx, k.id)
	if err != nil || record == nil || record.ExpiresAt <= now {
		return nil, err
	}
	return record, nil
}

// use stages the record, on condition that it is still as find saw it.
func (k *idempotencyKey) use(tx *store.Tx, call *Call, reply jsonx.Raw, status int) (err error) {
	if k == nil {
		return nil
	}
	if call.Stored != nil {
		if reply, err = jsonx.Marshal(call.Stored); err != nil {
			return err
		}
	}
	keyRecords.Put(tx, &keyRecord{
		ID: k.id, Hash: k.hash, Reply: reply, Status: status, Target: call.Target, RunID: call.RunID, ExpiresAt: call.Now.Add(keyLifetime),
	})
	return nil
}

func (k *idempotencyKey) replay(record *keyRecord, call *Call) (jsonx.Raw, error) {
	if record.Hash != k.hash {
		return nil, fault.Conflict("This idempotencyKey was already used with other arguments. " +
			"Send the same arguments to get that reply again, or a new key for a new request.").Coded(CodeIdempotencyConflict)
	}
	if record.Purged {
		return nil, fault.Conflict("This request was already carried out, and its run %s has since been purged. Send a new idempotencyKey to make it again.", record.RunID).
			Coded(CodeIdempotencyConflict)
	}
	*call = Call{Origin: call.Origin, Now: call.Now, Target: record.Target, RunID: record.RunID}
	return record.Reply, nil
}
