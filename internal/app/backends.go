package app

import (
	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/queue"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/work/scheduler"
)

// Backends is where an App keeps its data. app/cloud and app/embedded open one.
type Backends struct {
	// Name tells a person where that is.
	Name  string
	DB    *store.DB
	Queue interface {
		queue.Sender
		queue.Receiver
	}
	// Keys holds the key that encrypts secrets.
	Keys secrets.KeyStore
	// Bucket is set on AWS, and DataDir on the local disk.
	Bucket  blob.Store
	DataDir string
	// Duties are the upkeep that the back ends need from the scheduler.
	Duties []scheduler.Duty
	// Close releases the back ends.
	Close func() error
}
