package artifacts

import (
	"bytes"
	"cmp"
	"context"
	"mime"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

const (
	maxLabelBytes    = 255
	maxMetadataBytes = 4 << 10
)

// File is what a new artifact is made from.
type File struct {
	// ID is empty for a new one. A caller that gives one can repeat the Put.
	ID          string
	RunID, Name string
	// Kind is "file" when empty. MimeType is text/plain for Text, and otherwise application/octet-stream.
	Kind, MimeType string
	// Metadata is a JSON object, or nil.
	Metadata jsonx.Raw
	Data     []byte
	// Text says that Data is text to redact, whatever MimeType says.
	Text bool
}

// Put stores the file's bytes, and stages the artifact with its journal entry in
// call.Tx. That transaction must not change the run otherwise: each artifact
// takes a commit of its own.
func (s *Service) Put(ctx context.Context, call *ops.Call, f File) (*Artifact, error) {
	if f.ID != "" {
		if earlier, err := records.Get(ctx, call.Tx, f.ID); err != nil {
			return nil, err
		} else if earlier != nil {
			return &earlier.Artifact, nil
		}
	}
	r, err := describe(call, f)
	if err != nil {
		return nil, err
	}
	redactor, err := s.Secrets.Of(ctx, call)
	if err != nil {
		return nil, err
	}
	if f.Text || secrets.Editable(f.Data) && (isText(r.MimeType) || utf8.Valid(f.Data)) {
		f.Data = []byte(redactor.Text(string(f.Data)))
	} else if held, _ := redactor.Scan(bytes.NewReader(f.Data)); len(held) > 0 { // Reading memory cannot fail.
		return nil, secrets.Refusal("The binary content", held)
	}
	r.SizeBytes, r.SHA256 = int64(len(f.Data)), digest.Of(f.Data)
	// Named by its content, the blob is the same one when a lost commit is tried again.
	r.Blob = blobKey(r.RunID, r.SHA256)
	if err := s.publish(ctx, call, r); err != nil {
		return nil, err
	}
	return &r.Artifact, s.DB.Blobs.Put(ctx, r.Blob, f.Data)
}

func blobKey(runID, name string) string { return "artifacts/" + runID + "/" + name }

// describe checks all of f but its bytes.
func describe(call *ops.Call, f File) (*record, error) {
	if f.MimeType == "" && f.Text {
		f.MimeType = "text/plain"
	}
	f.Kind, f.MimeType = cmp.Or(f.Kind, "file"), cmp.Or(f.MimeType, "application/octet-stream")
	return &record{Artifact: Artifact{
		ID: cmp.Or(f.ID, ops.NewID("art")), RunID: f.RunID, CreatedBy: call.Caller.Name, CreatedAt: call.Now,
		Name: f.Name, Kind: f.Kind, MimeType: f.MimeType, Metadata: f.Metadata,
	}}, f.check()
}

func (f *File) check() error {
	for _, label := range [][2]string{{"name", f.Name}, {"kind", f.Kind}, {"mimeType", f.MimeType}} {
		if text := label[1]; strings.TrimSpace(text) == "" || len(text) > maxLabelBytes || strings.ContainsFunc(text, unicode.IsControl) {
			return fault.Invalid("Give a %s of 1 to %d bytes that is not blank and has no control characters.", label[0], maxLabelBytes)
		}
	}
	if media, _, err := mime.ParseMediaType(f.MimeType); err != nil || !strings.Contains(media, "/") {
		return fault.Invalid("mimeType is not a media type. Give one such as text/markdown, or leave it out.")
	}
	if len(f.Metadata) > maxMetadataBytes {
		return fault.TooLarge("metadata has %d bytes, and the limit is %d. Put the rest in an artifact's content.", len(f.Metadata), maxMetadataBytes)
	}
	return nil
}

// isText reports whether the type is text/*, JSON, XML, YAML or JavaScript, also as a suffix such as +json.
func isText(mimeType string) bool {
	media, _, _ := strings.Cut(strings.ToLower(mimeType), ";")
	media = strings.TrimSpace(media)
	switch strings.TrimPrefix(media[strings.LastIndexAny(media, "/+")+1:], "x-") {
	case "json", "jsonl", "ndjson", "xml", "yaml", "javascript":
		return true
	}
	return strings.HasPrefix(media, "text/")
}
