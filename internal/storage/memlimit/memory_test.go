package memlimit

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestASpoolGivesBackWhatItWasGivenWithOrWithoutADisk(t *testing.T) {
	rng, dir := rand.NewChaCha8([32]byte{}), t.TempDir()
	for _, temp := range []string{dir, filepath.Join(dir, "absent")} {
		t.Setenv("TMPDIR", temp)
		for _, size := range []int{0, 1, Small - 1, Small, Small + 1, 5*Small + 7} {
			want := make([]byte, size)
			_, _ = rng.Read(want)
			if got, err := ReadAll(t.Context(), bytes.NewReader(want)); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%d bytes through %s: got %d, %v", size, temp, len(got), err)
			}
		}
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestSharesThatAllNeedMoreFinishWithinThePoolAndOneOverdraft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, part, parts = 8 << 20, 1 << 20, 4
		pool := NewPool(size)
		var held atomic.Int64
		var calls sync.WaitGroup
		for range 50 {
			calls.Go(func() {
				ctx, share := pool.Open(t.Context())
				defer share.Close()
				defer held.Add(-parts * part)
				for range parts {
					if err := Take(ctx, part); err != nil || held.Add(part) > size+parts*part {
						t.Errorf("%d bytes are held: %v", held.Load(), err)
					}
					time.Sleep(time.Millisecond)
				}
			})
		}
		calls.Wait()
		if !pool.room.TryAcquire(size) || pool.Wanted() != 0 {
			t.Error("room was not given back")
		}
	})
}

func TestAFullPoolHoldsBackOnlyWhatIsLarge(t *testing.T) {
	pool := NewPool(largestShare)
	defer pool.Try(largestShare).Close()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	ctx, share := pool.Open(ended)
	defer share.Close()
	if Take(ctx, Small) != nil || pool.Try(Small) == nil || Take(ctx, Small+1) == nil || pool.Try(Small+1) != nil {
		t.Error("want what is small let through, and nothing else")
	}
}

// pipeWriter ends a body's pipe at its read deadline.
type pipeWriter struct {
	http.ResponseWriter
	sender *io.PipeWriter
}

func (w pipeWriter) SetReadDeadline(time.Time) error {
	return w.sender.CloseWithError(os.ErrDeadlineExceeded)
}

func TestTheLongestSilentBodyMakesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errs, senders := make([]error, mostArriving+2), []*io.PipeWriter{}
		var reads sync.WaitGroup
		for i := range errs {
			body, sender := io.Pipe()
			request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", body)
			reads.Go(func() { _, errs[i] = ReadBody(pipeWriter{httptest.NewRecorder(), sender}, request, 1<<20) })
			_, _ = sender.Write(make([]byte, Small+1))
			synctest.Wait()
			senders = append(senders, sender)
		}
		for _, sender := range senders {
			_ = sender.Close()
		}
		reads.Wait()
		for i, err := range errs {
			if errors.Is(err, ErrBusy) != (i < 2) {
				t.Errorf("body %d: %v", i, err)
			}
		}
	})
}

func TestACacheCountsBytes(t *testing.T) {
	c := NewCache(10*(1000+entryBytes), func(n int) int { return n })
	for i := range 100 {
		c.Add(strconv.Itoa(i/2), 1000)
	}
	if _, ok := c.Get("40"); !ok || c.values.Len() != 10 {
		t.Errorf("it holds %v", c.values.Keys())
	}
	if c.Add("huge", 1<<20); c.values.Len() != 1 {
		t.Errorf("it holds %v", c.values.Keys())
	}
}
