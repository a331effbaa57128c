// Package embedded opens the back ends of a single machine: SQLite, a folder and a queue in memory.
package embedded

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/time/rate"

	"github.com/stepwell/stepwell/internal/access/secrets/keyfile"
	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/blob/disk"
	"github.com/stepwell/stepwell/internal/storage/queue/local"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/sqlite"
	"github.com/stepwell/stepwell/internal/work/scheduler"
)

// expireEvery spares an idle server a write lock at each tick.
const expireEvery = 15 * time.Second

// Open opens the data folder, and makes it if need be. An empty dir means ~/.stepwell.
func Open(dir string, clock stamp.Clock) (app.Backends, error) {
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return app.Backends{}, fmt.Errorf("%w; set STEPWELL_HOME to a folder for the data", err)
		}
		dir = filepath.Join(home, ".stepwell")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return app.Backends{}, err
	}
	items, err := sqlite.Open(filepath.Join(dir, "stepwell.db"))
	if err != nil {
		return app.Backends{}, fmt.Errorf("cannot use the data folder %s (STEPWELL_HOME names another): %w", dir, err)
	}
	wakeUps := local.New()
	pace := rate.NewLimiter(rate.Every(expireEvery), 1)
	expire := func(ctx context.Context) error {
		if now := clock(); pace.AllowN(now.Std(), 1) {
			return items.Expire(ctx, now)
		}
		return nil
	}
	return app.Backends{
		Name:    dir,
		DB:      store.New(items, disk.New(filepath.Join(dir, "blobs"))),
		Queue:   wakeUps,
		Keys:    keyfile.File(filepath.Join(dir, "secrets.key")),
		DataDir: dir,
		Duties:  []scheduler.Duty{{Name: "expire", Do: expire}},
		Close: func() error {
			wakeUps.Close()
			return items.Close()
		},
	}, nil
}
