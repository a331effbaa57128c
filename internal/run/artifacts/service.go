package artifacts

import (
	"context"
	"encoding/hex"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Runs is what artifacts need of the runs above them. Both methods refuse an unknown run.
type Runs interface {
	Require(ctx context.Context, call *ops.Call, runID string) error
	// Note stages a journal entry, and returns its time.
	Note(ctx context.Context, call *ops.Call, runID string, note engine.Note) (stamp.Time, error)
}

// Config wires a Service.
type Config struct {
	// DB's blobs are a blob.Signer or a blob.Folder.
	DB      *store.DB
	Runs    Runs
	Secrets *secrets.Service
	Clock   stamp.Clock
	// InlineCap is the most bytes that download_artifact puts in its reply.
	InlineCap int
}

// Service keeps artifacts.
type Service struct {
	Config
	// RequireClaim refuses a runner's token that is not working on the run. It is set once, while wiring.
	RequireClaim func(ctx context.Context, call *ops.Call, runID string) error
	carrier      carrier
}

// New makes a Service.
func New(cfg Config) *Service {
	s := &Service{Config: cfg}
	switch blobs := cfg.DB.Blobs.(type) {
	case blob.Signer:
		s.carrier = bucket{blobs}
	case blob.Folder:
		s.carrier = folder{blobs, cfg.Secrets}
	}
	return s
}

// record is an artifact or an upload, under its id.
type record struct {
	Artifact
	// Blob is the key of the bytes.
	Blob string `json:"blob"`
	// CheckAt is set only on an upload: it is when the scheduler next looks for the bytes.
	CheckAt stamp.Time `json:"checkAt,omitzero"`
	// Inspected is how many of an upload's bytes are known to hold no secret, and Held names those for which they were deleted.
	Inspected int64    `json:"inspected,omitzero"`
	Held      []string `json:"held,omitempty"`
}

func (r *record) awaited() bool { return r.CheckAt != 0 }

// refusal says why an upload's bytes were deleted, or is nil.
func (r *record) refusal() error {
	if r.Held == nil {
		return nil
	}
	return secrets.Refusal("The file that was uploaded as "+r.ID, r.Held)
}

func (r *record) sum() blob.Sum {
	sum := blob.Sum{Size: r.SizeBytes}
	_, _ = hex.Decode(sum.SHA256[:], []byte(r.SHA256)) // It was checked before it was stored.
	return sum
}

// The partitions of Index1.
const (
	allArtifacts = "artifacts"
	dueUploads   = "uploads"
)

var records = store.Collection[record]{
	Name: "artifact", Spread: true, ID: func(r *record) string { return r.ID },
	Indexes: func(r *record) store.IndexKeys {
		if r.awaited() {
			return store.IndexKeys{{PK: dueUploads, SK: r.CheckAt.String() + r.ID}}
		}
		return store.IndexKeys{{PK: allArtifacts, SK: r.place()}}
	},
}

func find(ctx context.Context, tx *store.Tx, id string) (*record, error) {
	r, err := records.Get(ctx, tx, id)
	if r == nil && err == nil {
		err = fault.NotFound("There is no artifact %.64q. get_run_artifacts lists a run's artifacts.", id).Coded("artifact_not_found")
	}
	return r, err
}

// publish stages r as an artifact of its run.
func (s *Service) publish(ctx context.Context, call *ops.Call, r *record) (err error) {
	r.CheckAt, r.Inspected, r.Held = 0, 0, nil
	r.CreatedAt, err = s.Runs.Note(ctx, call, r.RunID, engine.Note{
		Type: "artifact.created", Message: r.Name,
		Data: jsonx.Must(struct {
			ID        string `json:"id"`
			Name      string `json:"name"`
			Kind      string `json:"kind"`
			MimeType  string `json:"mimeType"`
			SizeBytes int64  `json:"sizeBytes"`
			SHA256    string `json:"sha256"`
		}{r.ID, r.Name, r.Kind, r.MimeType, r.SizeBytes, r.SHA256}),
	})
	if err != nil {
		return err
	}
	records.Put(call.Tx, r)
	ofRun(r.RunID).Create(call.Tx, &r.Artifact)
	return nil
}
