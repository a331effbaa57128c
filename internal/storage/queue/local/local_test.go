package local_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/stepwell/stepwell/internal/storage/queue/local"
	"github.com/stepwell/stepwell/internal/storage/queue/queuetest"
)

func TestContract(t *testing.T) {
	q := local.New()
	defer q.Close()
	queuetest.Run(t, q)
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
