package local_test

import (
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stepwell/stepwell/internal/storage/queue"
	"github.com/stepwell/stepwell/internal/storage/queue/local"
	"github.com/stepwell/stepwell/internal/storage/queue/queuetest"
)

func TestContract(t *testing.T) {
	q := local.New()
	defer q.Close()
	queuetest.Run(t, q)
}

func TestRepeatsMergeAndTheBacklogIsPassed(t *testing.T) {
	q := local.New()
	defer q.Close()
	for range 3 {
		for i := range 100 {
			_ = q.Send(t.Context(), queue.Message{RunID: strconv.Itoa(i), Backlog: true}, 0)
		}
	}
	timer := queue.Message{RunID: "timer"}
	_ = q.Send(t.Context(), timer, 0)
	var got []queue.Message
	for len(got) < 101 {
		batch, err := q.Receive(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, batch...)
	}
	if at := slices.Index(got, timer); at < 0 || at >= 10 {
		t.Errorf("the timer came at %d", at)
	}
	_ = q.Send(t.Context(), timer, 0)
	if rest, _ := q.Receive(t.Context()); !slices.Equal(rest, []queue.Message{timer}) {
		t.Errorf("then came %v", rest)
	}
}

func TestCloseEndsEveryReceive(t *testing.T) {
	q := local.New()
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			if _, err := q.Receive(t.Context()); !errors.Is(err, local.ErrClosed) {
				t.Errorf("got %v", err)
			}
		})
	}
	q.Close()
	wg.Wait()
}
