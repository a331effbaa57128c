package journal

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Fold numbers the way in which engine.Apply turns entries into an engine.State. Raise it with any change to
// the JSON of either, or to what Apply does; a test in test/formats says when. That is all that it takes:
// a checkpoint of another fold is never decoded, and its run is folded again from the first entry.
const Fold = 7

// seal is an entry's account of its checkpoint. As the chain covers it, any release
// can tell that a checkpoint is as it was written, without the fold that made it.
// The checkpoints of fold 1 have none; see firstFold.
type seal struct {
	Fold   int    `json:"fold"`
	SHA256 string `json:"sha256"`
}

func sealOf(checkpoint engine.Value) seal {
	if checkpoint.SHA256 == "" {
		return seal{Fold, digest.Of(checkpoint.JSON)}
	}
	return seal{Fold, checkpoint.SHA256}
}

// checkpointDue says whether the entry with this number must have a checkpoint. Others may.
func checkpointDue(seq int64) bool { return seq > 0 && seq%checkpointEvery == 0 }

// checkpointJSON returns a record's checkpoint, checked against its seal if it has one.
func (s source) checkpointJSON(r *Record) (jsonx.Raw, error) {
	switch {
	case r.seal != (seal{}) && sealOf(r.Checkpoint).SHA256 != r.seal.SHA256:
		return nil, wrongCheckpoint(r)
	case r.Checkpoint.SHA256 == "":
		return r.Checkpoint.JSON, nil
	}
	return s.value(r.Checkpoint)
}

// checkpoint decodes a checkpoint that this fold made.
func (s source) checkpoint(r *Record) (*engine.State, error) {
	raw, err := s.checkpointJSON(r)
	if err != nil {
		return nil, err
	}
	state := new(engine.State)
	if err := jsonx.UnmarshalStored(raw, state); err != nil || state.Start == nil {
		return nil, cmp.Or(store.Newer(fmt.Sprint("checkpoint of entry ", r.Entry.Seq), err), broken("entry %d has no readable checkpoint", r.Entry.Seq))
	}
	return state, nil
}

// verifyCheckpoint checks the checkpoint of the record that led to head, if it has or needs one. It sees every record in turn.
func (s source) verifyCheckpoint(r *Record, head *Head, first *firstFold) error {
	first.add(r)
	if r.seal == (seal{}) && r.Checkpoint.IsZero() && !checkpointDue(r.Entry.Seq) {
		return nil
	}
	stored, err := s.checkpointJSON(r)
	if err != nil {
		return err
	}
	right := true
	switch r.seal.Fold {
	case Fold:
		right = bytes.Equal(stored, jsonx.Must(head.State))
	case 0:
		right = first.gives(stored, s.runID, head.Def)
	}
	if !right {
		return wrongCheckpoint(r)
	}
	return nil
}

func wrongCheckpoint(r *Record) error {
	return broken("the checkpoint of entry %d is not the state that the entries give", r.Entry.Seq)
}
