package secretref_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/library/secretref"
	"github.com/stepwell/stepwell/internal/storage/store"
)

type throttled struct{ store.Backend }

func (throttled) Get(context.Context, store.Key) (store.Item, error) {
	return store.Item{}, fault.Unavailable("The store is limiting the rate of requests.").Retry(0)
}

func TestAThrottledStoreIsNoMissingSecret(t *testing.T) {
	db := store.New(throttled{}, nil)
	_, _, err := secretref.Source{DB: db, Secrets: secrets.New(db, nil)}.Find(t.Context(), "TOKEN")
	if !errors.Is(err, secretref.ErrOutage) {
		t.Fatalf("got %v, which would block the step until someone calls advance_run", err)
	}
}
