package memlimit

import (
	"container/list"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// mostArriving bounds the disk that stalled senders can fill.
const mostArriving = 512

// ErrBusy reports a body that had to make way for others, and may be sent again.
var ErrBusy = errors.New("too many large requests at once")

// arriving lists the process's large unfinished bodies, the longest silent first.
var arriving struct {
	sync.Mutex
	list.List
}

// ReadBody reads a request's body through a Spool, into the share in its context.
// A body over the limit gives an *http.MaxBytesError.
func ReadBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	b := &body{from: http.MaxBytesReader(w, r.Body, limit), w: w}
	data, err := ReadAll(r.Context(), b)
	if err != nil && b.whole {
		err = ErrBusy
	}
	return data, err
}

type body struct {
	from  io.Reader
	w     http.ResponseWriter
	read  int
	whole bool
	// place and cut are guarded by arriving.
	place *list.Element
	cut   bool
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	b.whole = errors.Is(err, io.EOF)
	if b.read += n; b.read < Small {
		return n, err
	}
	arriving.Lock()
	defer arriving.Unlock()
	if b.cut {
		return n, ErrBusy
	}
	if b.place != nil {
		arriving.Remove(b.place)
	}
	if err == nil {
		b.place = arriving.PushBack(b)
	}
	if arriving.Len() > mostArriving {
		silent, _ := arriving.Remove(arriving.Front()).(*body)
		silent.cut = true
		// Where there is no deadline to set, the body has arrived already.
		_ = http.NewResponseController(silent.w).SetReadDeadline(time.Now())
	}
	return n, err
}
