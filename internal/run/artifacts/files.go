package artifacts

import (
	"context"
	"crypto/hmac"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/blob"
)

// FilesPath starts the path of every link that this server signs.
const FilesPath = "/api/files/"

// ServeHTTP serves the signed links under FilesPath. It needs no token.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	err := s.transfer(w, r)
	if err == nil {
		return
	}
	shown := fault.As(err)
	if shown == nil {
		ops.Logger(r.Context()).ErrorContext(r.Context(), "an artifact's transfer failed", "error", err)
		shown = fault.New(http.StatusInternalServerError, ops.CodeInternal, "The transfer failed inside the server. Try again.")
	}
	ops.WriteJSON(w, shown.Status, ops.ErrorBody(shown))
}

func (s *Service) transfer(w http.ResponseWriter, r *http.Request) error {
	f, local := s.carrier.(folder)
	if !local {
		return fault.NotFound("This server's links lead to its bucket. Call download_artifact for one.")
	}
	id := strings.TrimPrefix(r.URL.Path, FilesPath)
	if err := f.admit(r, id, s.Clock()); err != nil {
		return err
	}
	rec, err := s.current(r.Context(), id, soon())
	if err != nil {
		return err
	}
	// A large file outlasts the deadlines of an ordinary request. A writer that cannot set them has none.
	control, deadline := http.NewResponseController(w), time.Now().Add(transferTime)
	_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)
	ctx, cancel := context.WithDeadline(context.WithoutCancel(r.Context()), deadline)
	defer cancel()
	if r.Method == http.MethodPut {
		return s.receive(ctx, w, r, f.blobs, rec)
	}
	return send(ctx, w, r, f.blobs, rec)
}

// admit checks that the link was signed for this method and artifact, and still holds.
func (f folder) admit(r *http.Request, id string, now stamp.Time) error {
	method, query := r.Method, r.URL.Query()
	if method == http.MethodHead {
		method = http.MethodGet
	}
	expires, _ := strconv.ParseInt(query.Get("expires"), 10, 64) // What is no number matches no signature.
	want, err := f.signature(r.Context(), method, id, stamp.Time(expires))
	switch {
	case err != nil:
		return err
	case !hmac.Equal([]byte(want), []byte(query.Get("signature"))):
		return fault.Forbidden("This link is not valid for %.10s. Use it exactly as download_artifact or put_artifact gave it.", r.Method)
	case stamp.Time(expires) <= now:
		return fault.Forbidden("This link has expired. Call download_artifact or put_artifact for a new one.").Coded(codeExpired)
	}
	return nil
}

func send(ctx context.Context, w http.ResponseWriter, r *http.Request, blobs blob.Folder, rec *record) error {
	body, _, err := blobs.Open(ctx, rec.Blob)
	if err != nil {
		return err
	}
	defer body.Close()
	header := w.Header()
	header.Set("Content-Type", rec.MimeType)
	header.Set("Content-Disposition", disposition(rec.Name))
	header.Set("X-Content-Type-Options", "nosniff")
	// The file shares the console's origin, so it must never run as a page.
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("ETag", `"`+rec.SHA256+`"`)
	http.ServeContent(w, r, "", time.Time{}, body.(io.ReadSeeker))
	return nil
}

func (s *Service) receive(ctx context.Context, w http.ResponseWriter, r *http.Request, blobs blob.Folder, rec *record) error {
	if !rec.awaited() {
		return fault.Conflict("Artifact %s is already stored, and cannot change. Call put_artifact to add another.", rec.ID)
	}
	err := blob.ErrMismatch
	if r.ContentLength < 0 || r.ContentLength == rec.SizeBytes {
		err = blobs.Receive(ctx, rec.Blob, r.Body, rec.sum())
	}
	if errors.Is(err, blob.ErrMismatch) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.Invalid("The body is not the %d bytes with SHA-256 %s that put_artifact was promised. Send that file, or call put_artifact again.",
			rec.SizeBytes, rec.SHA256).Coded(codeMismatch)
	}
	// A twin of this request may have won, and cleared the inbox under it: the record decides.
	rec, settleErr := s.current(ctx, rec.ID, time.Now().Add(transferTime))
	if settleErr != nil {
		return errors.Join(err, settleErr)
	}
	if rec.awaited() {
		return errors.Join(err, rec.refusal())
	}
	ops.WriteJSON(w, http.StatusOK, jsonx.Must(putReply{Artifact: &rec.Artifact}))
	return nil
}
