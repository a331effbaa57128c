// Package artifacts keeps the files that runs produce.
//
// An artifact never changes. Its bytes are a blob, and its description is stored
// twice in the commit that notes it in the run's journal: under its id, and in its
// run's partition, so that both reads are strongly consistent. One that is sent by
// link is an upload until its bytes have arrived; see upload.go.
package artifacts

import (
	"context"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Artifact describes one file of a run. Several may have the same name.
type Artifact struct {
	ID        string `json:"id"`
	RunID     string `json:"runId"`
	Name      string `json:"name"`
	Kind      string `json:"kind"`
	MimeType  string `json:"mimeType"`
	SizeBytes int64  `json:"sizeBytes"`
	// SHA256 is the hex digest of the stored bytes.
	SHA256    string    `json:"sha256"`
	Metadata  jsonx.Raw `json:"metadata,omitzero"`
	CreatedBy string    `json:"createdBy"`
	// CreatedAt is the time of the journal entry that notes the artifact.
	CreatedAt stamp.Time `json:"createdAt"`
}

func (a *Artifact) place() string { return a.CreatedAt.String() + a.ID }

func ofRun(runID string) store.Collection[Artifact] {
	return store.Collection[Artifact]{Name: "artifacts#" + runID, ID: (*Artifact).place}
}

// OfRun returns a run's first artifacts, oldest first, with one query. An unknown run has none.
func (s *Service) OfRun(ctx context.Context, call *ops.Call, runID string, limit int) (list []*Artifact, more bool, err error) {
	page, err := ofRun(runID).List(ctx, call.Tx, store.Listing[Artifact]{Query: store.Query{Limit: limit}})
	return page.Items, page.NextCursor != "", err
}

// DownloadURL is the artifact's lasting link, which needs a token. It is a bare path when nothing serves HTTP.
func DownloadURL(call *ops.Call, a *Artifact) string {
	return call.BaseURL + "/api/artifacts/" + a.ID + "/download"
}
