package gateway

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"unicode/utf8"

	"github.com/stepwell/stepwell/internal/storage/memlimit"
)

// reply holds a Handler's reply back, so that a slow client reads it from a
// spool and not from memory. A Handler writes whole characters of text.
type reply struct {
	http.ResponseWriter
	status int
	body   memlimit.Spool
}

func (r *reply) WriteHeader(status int) { r.status = status }

// Write mends what is not UTF-8, which a stored value may hold and no client should meet.
func (r *reply) Write(p []byte) (int, error) {
	text := p
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	}
	_, err := r.body.Write(text)
	return len(p), err
}

func (r *reply) send() {
	if r.body.Len() > 0 {
		r.Header().Set("Content-Length", strconv.Itoa(r.body.Len()))
	}
	r.ResponseWriter.WriteHeader(r.status)
	_, _ = io.Copy(r.ResponseWriter, r.body.Reader()) // A client that has gone cannot be told.
}
