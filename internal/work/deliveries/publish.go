package deliveries

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/artifacts"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/work/hookprofiles"
)

const (
	maxPublished = 500
	// maxBucketFile is what the worker can hold in memory, as a blob is put whole.
	maxBucketFile = 100 << 20
)

// inMemory counts the bytes on their way to the bucket, since one worker serves many runs.
var inMemory = semaphore.NewWeighted(maxBucketFile)

// publish copies a run's artifacts to a folder named after the run. Of several with one name, the last stays.
func (s *Service) publish(runID string, config hookprofiles.Config) *run.Effect {
	return &run.Effect{Do: func(ctx context.Context) engine.Result {
		list, more, err := s.Artifacts.OfRun(ctx, &ops.Call{Tx: s.Runs.DB.Begin()}, runID, maxPublished)
		if err != nil {
			return setback(ctx, "The artifacts were not read", err)
		}
		if reason := s.unpublishable(list, more); reason != "" {
			return outcome(run.Outcome{Status: run.HookBlocked, Message: reason})
		}
		if len(list) == 0 {
			return outcome(run.Outcome{Status: run.DeliverySkipped, Message: "The run has no artifacts."})
		}
		for _, a := range list {
			if err := s.copyArtifact(ctx, a, config.TargetRoot); err != nil {
				return setback(ctx, "An artifact was not published", err)
			}
		}
		o := run.Outcome{Status: run.DeliverySucceeded, Message: fmt.Sprintf("Published %d artifact(s).", len(list))}
		if config.URLBase != "" {
			o.URL = strings.TrimRight(config.URLBase, "/") + "/" + runID + "/"
		}
		return outcome(o)
	}}
}

// unpublishable looks at every artifact before any is copied.
func (s *Service) unpublishable(list []*artifacts.Artifact, more bool) (reason string) {
	if more {
		return fmt.Sprintf("The run has more than %d artifacts.", maxPublished)
	}
	for _, a := range list {
		// A web server may take orders from a dotfile.
		if blob.CheckKey(a.Name) != nil || strings.Contains("/"+a.Name, "/.") {
			return fmt.Sprintf("The name of the artifact %.100q is not a relative path, or has a part that starts with a dot.", a.Name)
		}
		if s.Bucket != nil && a.SizeBytes > maxBucketFile {
			return fmt.Sprintf("The artifact %.100q is over 100 MiB.", a.Name)
		}
	}
	return ""
}

func (s *Service) copyArtifact(ctx context.Context, a *artifacts.Artifact, targetRoot string) error {
	if s.Bucket != nil {
		size := a.SizeBytes
		if err := inMemory.Acquire(ctx, size); err != nil {
			return err
		}
		defer inMemory.Release(size)
	}
	content, err := s.Artifacts.Content(ctx, a.ID)
	if err != nil {
		return err
	}
	defer content.Close()
	name := path.Join(a.RunID, a.Name)
	if s.Bucket == nil {
		return writeUnder(targetRoot, name, content)
	}
	data := make([]byte, a.SizeBytes)
	if _, err := io.ReadFull(content, data); err != nil {
		return err
	}
	return s.Bucket.Put(ctx, path.Join("published", targetRoot, name), data)
}

// writeUnder follows no link out of dir.
//
//nolint:gosec // What is published is for a web server to read.
func writeUnder(dir, name string, content io.Reader) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
