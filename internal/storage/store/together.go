package store

import "golang.org/x/sync/errgroup"

// inProcess is a Backend whose reads cross no network, and so gain nothing from overlapping.
type inProcess interface{ InProcess() }

// Together does independent reads in the time of one round trip. Each has a Tx of its own, which is never committed.
func (db *DB) Together(reads ...func(*Tx) error) error {
	if _, near := db.Backend.(inProcess); near {
		for _, read := range reads {
			if err := read(db.Begin()); err != nil {
				return err
			}
		}
		return nil
	}
	var group errgroup.Group
	for _, read := range reads {
		group.Go(func() error { return read(db.Begin()) })
	}
	return group.Wait()
}
