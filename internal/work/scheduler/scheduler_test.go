package scheduler_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/stepwell/stepwell/internal/work/scheduler"
)

func TestASlowOrBrokenDutyHoldsUpNoOther(t *testing.T) {
	broken, second := errors.New("broken"), make(chan struct{})
	s := scheduler.New(slog.New(slog.DiscardHandler),
		scheduler.Duty{Name: "first", Do: func(context.Context) error { <-second; return broken }},
		scheduler.Duty{Name: "second", Do: func(context.Context) error { close(second); return nil }},
	)
	if err := s.Tick(t.Context()); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}
