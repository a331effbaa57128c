// Package queuetest is the contract of queue.Sender and queue.Receiver.
package queuetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/storage/queue"
)

// Queue is both ends of one queue.
type Queue interface {
	queue.Sender
	queue.Receiver
}

// Run checks q, which must be empty.
func Run(t *testing.T, q Queue) {
	send := func(t *testing.T, id string, delay time.Duration) {
		t.Helper()
		if err := q.Send(t.Context(), queue.Message{RunID: id}, delay); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(t *testing.T, want ...string) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var got []string
		for len(got) < len(want) {
			messages, err := q.Receive(ctx)
			if err != nil || len(messages) == 0 {
				t.Fatalf("after %q: got %v, %v", got, messages, err)
			}
			for _, m := range messages {
				got = append(got, m.RunID)
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	t.Run("DeliversEachMessage", func(t *testing.T) {
		var ids []string
		for i := range 25 {
			ids = append(ids, fmt.Sprintf(`run "<%02d>"`, i))
			send(t, ids[i], 0)
		}
		expect(t, ids...)
	})
	t.Run("NeverEarly", func(t *testing.T) {
		const delay = 100 * time.Millisecond
		send(t, "much later", queue.MaxDelay)
		due := time.Now().Add(delay)
		send(t, "soon", delay)
		expect(t, "soon")
		if early := time.Until(due); early > 0 {
			t.Errorf("delivered %v early", early)
		}
	})
	t.Run("OverdueIsDueNow", func(t *testing.T) {
		send(t, "overdue", -time.Hour)
		expect(t, "overdue")
	})
	t.Run("ReceiveEndsWithItsContext", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if messages, err := q.Receive(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, %v", messages, err)
		}
	})
}
