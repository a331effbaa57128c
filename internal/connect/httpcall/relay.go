package httpcall

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
)

// Relay is Do for a request that a library built, and whose reply it reads as a
// stream; r has only its Label, URL and Write. Libraries reword errors, so a
// failure of the connection or a reply past the limit is also handed to failed.
func Relay(r Request, req *http.Request, failed func(error)) (*http.Response, error) {
	resp, err := r.send(req)
	if err != nil {
		failed(err)
		return nil, err
	}
	resp.Body = &relayed{ReadCloser: http.MaxBytesReader(nil, resp.Body, adapter.MaxReplyBytes), ctx: req.Context(), broke: func(err error) {
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			failed(TooLarge(r.Label))
		} else if req.Context().Err() == nil {
			failed(networkError(r, true, err))
		}
	}}
	return resp, nil
}

type relayed struct {
	io.ReadCloser
	ctx   context.Context
	broke func(error)
	read  int
}

func (b *relayed) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	// The library keeps what it reads, and a stream does not say how long it is.
	if b.read += n; b.read > memlimit.Small && b.read-n <= memlimit.Small {
		err = cmp.Or(memlimit.Take(b.ctx, adapter.MaxReplyBytes), err)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		b.broke(err)
	}
	return n, err
}
