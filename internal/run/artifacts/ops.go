package artifacts

import (
	"context"
	"encoding/base64"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	toolset  = "artifacts"
	pageSize = 100

	codeMismatch = "checksum_mismatch"
	codeExpired  = "link_expired"
)

// Declare adds the artifact operations.
func (s *Service) Declare(reg *ops.Registry) {
	ops.Add(reg, ops.Op[listInput, listReply]{Spec: ops.Spec{
		Name: "get_run_artifacts", Description: "List a run's files, oldest first.",
		Method: http.MethodGet, Path: "/runs/{runId}/artifacts", Toolset: toolset, Core: true, Idempotent: true,
	}, Handle: s.list})
	ops.Add(reg, ops.Op[downloadInput, downloadReply]{Spec: ops.Spec{
		Name: "download_artifact", Description: "Read a run's file: small text inline, else a 15-minute link.",
		Method: http.MethodGet, Path: "/artifacts/{artifactId}/download", Redirect: "downloadUrl", Toolset: toolset, Core: true, Idempotent: true,
	}, Handle: s.download})
	ops.Add(reg, ops.Op[putInput, putReply]{Spec: ops.Spec{
		Name: "put_artifact", Description: "Add a file to a run. Past 700 KB, give sizeBytes and sha256 instead of content, for an upload link.",
		Method: http.MethodPost, Path: "/runs/{runId}/artifacts", Scopes: []ops.Scope{ops.API, ops.MCP, ops.Runner}, Toolset: toolset, Core: true,
	}, Handle: s.put, Then: s.offerUpload})
	ops.Add(reg, ops.Op[searchInput, listReply]{Spec: ops.Spec{
		Name: "search_artifacts", Description: "Find files of any run by a part of their name or metadata, newest first.",
		Method: http.MethodGet, Path: "/artifacts", Toolset: toolset, Idempotent: true,
	}, Handle: search})
}

type listInput struct {
	RunID string `json:"runId" required:"true"`
	ops.Paging
}

type listed struct {
	Artifact
	DownloadURL string `json:"downloadUrl"`
}

type listReply struct {
	Artifacts []listed `json:"artifacts"`
	ops.Paged
}

func (l *listReply) add(call *ops.Call, a *Artifact) {
	l.Artifacts = append(l.Artifacts, listed{*a, DownloadURL(call, a)})
}

func (s *Service) list(ctx context.Context, call *ops.Call, in *listInput) (*listReply, error) {
	call.RunID = in.RunID
	if err := s.Settle(ctx, in.RunID); err != nil {
		return nil, err
	}
	items, paged, err := ops.List(ctx, call, ofRun(in.RunID), store.Query{Limit: pageSize}, in.Paging, nil)
	if err == nil && len(items) == 0 {
		err = s.Runs.Require(ctx, call, in.RunID)
	}
	out := &listReply{Paged: paged}
	for _, a := range items {
		out.add(call, a)
	}
	return out, err
}

type searchInput struct {
	Query string `json:"query" alias:"q" max:"255" doc:"Text to find, in any case. Without it, every artifact matches."`
	ops.Paging
}

func search(ctx context.Context, call *ops.Call, in *searchInput) (*listReply, error) {
	query := strings.ToLower(in.Query)
	newest := store.Query{Index: store.Index1, PK: allArtifacts, Descending: true, Limit: pageSize}
	items, paged, err := ops.List(ctx, call, records, newest, in.Paging, func(r *record) bool {
		return strings.Contains(strings.ToLower(r.Name), query) || strings.Contains(strings.ToLower(string(r.Metadata)), query)
	})
	out := &listReply{Paged: paged}
	for _, r := range items {
		out.add(call, &r.Artifact)
	}
	return out, err
}

type downloadInput struct {
	ID           string `json:"artifactId" alias:"id" required:"true"`
	InlineBinary bool   `json:"inlineBinary" doc:"Small binary as base64."`
}

type downloadReply struct {
	Artifact
	// Encoding is utf-8 with Content, base64 with Data, and empty with a link or a path.
	Encoding    string     `json:"encoding,omitzero"`
	Content     *string    `json:"content,omitzero"`
	Data        []byte     `json:"data,omitzero"`
	DownloadURL string     `json:"downloadUrl,omitzero"`
	ExpiresAt   stamp.Time `json:"expiresAt,omitzero"`
	Path        string     `json:"path,omitzero"`
}

func (s *Service) download(ctx context.Context, call *ops.Call, in *downloadInput) (*downloadReply, error) {
	r, err := s.current(ctx, in.ID, soon())
	if err != nil {
		return nil, err
	}
	call.RunID = r.RunID
	switch {
	case r.Inspected > 0:
		return nil, fault.Conflict("Artifact %s is still being searched for secrets. Call again.", r.ID).Coded("upload_pending").Retry(0)
	case r.Held != nil:
		return nil, r.refusal()
	case r.awaited():
		return nil, fault.Conflict("The bytes of artifact %s have not arrived. Finish its upload, then call again.", r.ID).Coded("upload_pending")
	}
	out, text := &downloadReply{Artifact: r.Artifact}, isText(r.MimeType)
	// REST delivers the bytes themselves, so it always needs the link.
	if (text || in.InlineBinary) && r.SizeBytes <= int64(s.InlineCap) && call.Channel != "rest" {
		data, err := blob.Read(ctx, s.DB.Blobs, r.Blob)
		switch {
		case err != nil:
			return nil, err
		case text && utf8.Valid(data):
			out.Encoding, out.Content = "utf-8", new(string(data))
			return out, nil
		case in.InlineBinary:
			out.Encoding, out.Data = "base64", data
			return out, nil
		}
	}
	l, err := s.carrier.download(ctx, call, r)
	out.DownloadURL, out.ExpiresAt, out.Path = l.URL, l.ExpiresAt, l.Path
	return out, err
}

type putInput struct {
	RunID         string    `json:"runId" required:"true"`
	Name          string    `json:"name" required:"true"`
	Content       *string   `json:"content"`
	ContentBase64 *string   `json:"contentBase64"`
	MimeType      string    `json:"mimeType"`
	SizeBytes     *int64    `json:"sizeBytes" min:"0"`
	SHA256        string    `json:"sha256"`
	Metadata      jsonx.Raw `json:"metadata"`
	Kind          string    `json:"kind" unlisted:"true"`
}

type putReply struct {
	Artifact   *Artifact `json:"artifact"`
	Upload     *link     `json:"upload,omitzero"`
	NextAction string    `json:"nextAction,omitzero"`
}

func (in *putInput) byLink() bool { return in.Content == nil && in.ContentBase64 == nil }

func (s *Service) put(ctx context.Context, call *ops.Call, in *putInput) (_ *putReply, err error) {
	if !call.Caller.Has(ops.Writers...) {
		if err := s.RequireClaim(ctx, call, in.RunID); err != nil {
			return nil, err
		}
	}
	f := File{RunID: in.RunID, Name: in.Name, Kind: in.Kind, MimeType: in.MimeType, Metadata: in.Metadata}
	switch {
	case in.byLink() && in.SizeBytes != nil && in.SHA256 != "":
		a, err := s.expect(ctx, call, f, *in.SizeBytes, in.SHA256)
		return &putReply{Artifact: a}, err
	case (in.Content == nil) == (in.ContentBase64 == nil):
		return nil, fault.Invalid("Give either content or contentBase64. For an upload link, give neither, but both sizeBytes and sha256.")
	case in.Content != nil:
		f.Data, f.Text = []byte(*in.Content), true
	default:
		if f.Data, err = base64.StdEncoding.DecodeString(*in.ContentBase64); err != nil {
			return nil, fault.Invalid("contentBase64 cannot be decoded (%v). Use standard base64, with padding.", err)
		}
	}
	if in.SizeBytes != nil && *in.SizeBytes != int64(len(f.Data)) || in.SHA256 != "" && !strings.EqualFold(in.SHA256, digest.Of(f.Data)) {
		return nil, fault.Invalid("The content does not match sizeBytes or sha256. Send it again whole, or leave those out.").Coded(codeMismatch)
	}
	a, err := s.Put(ctx, call, f)
	return &putReply{Artifact: a}, err
}

// offerUpload signs the link after the commit, so that none is stored and a replay gets a fresh one.
func (s *Service) offerUpload(ctx context.Context, call *ops.Call, in *putInput, out *putReply) (*putReply, error) {
	if !in.byLink() {
		return out, nil
	}
	r, err := s.current(ctx, out.Artifact.ID, soon())
	switch {
	case err == nil && !r.awaited():
		return &putReply{Artifact: &r.Artifact}, nil
	case call.Now.Sub(out.Artifact.CreatedAt) > renewFor && (err == nil || fault.As(err) != nil):
		return nil, fault.Conflict("This upload was not finished in time. Call put_artifact with a new idempotencyKey.").Coded(codeExpired)
	case err != nil:
		return nil, err
	}
	l, err := s.carrier.upload(ctx, call, r)
	out.Upload, out.NextAction = &l, "PUT the file to upload.url with upload.headers and no token. The artifact then appears by itself."
	if l.Path != "" {
		out.NextAction = "Copy the file to upload.path. The artifact then appears by itself."
	}
	return out, err
}
