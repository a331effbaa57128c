package perform

import (
	"context"
	"errors"
	"strings"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/adapter/builtin"
	"github.com/stepwell/stepwell/internal/connect/adapter/filesystem"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

// keptAdapters bounds each of the Service's caches.
const keptAdapters = 256

// opened is an adapter, and the redactor of the secrets in its config.
type opened struct {
	adapter.Adapter
	hide *secrets.Redactor
}

// lent is the adapter that a step's items got in the turn at a time.
type lent struct {
	opened
	at stamp.Time
}

// open returns the job's adapter. Its secrets are looked up for each turn, which the items that are claimed together share.
func (s *Service) open(ctx context.Context, g *grant) (opened, error) {
	if g.job.Item == 0 {
		return s.configure(ctx, g)
	}
	key := [2]string{g.job.Run.State.ID, g.job.Name}
	if l, ok := s.lent.Get(key); ok && l.at == g.job.Run.At {
		return l.opened, nil
	}
	a, err := s.configure(ctx, g)
	if err == nil {
		s.lent.Add(key, lent{a, g.job.Run.At})
	}
	return a, err
}

// configure keeps an adapter, and so its access token, for as long as its config and the values of its secrets stay the same.
func (s *Service) configure(ctx context.Context, g *grant) (opened, error) {
	b, binding := g.job.Bundle, g.binding
	config, err := g.expand(ctx, binding.Adapter.Config)
	if err != nil {
		return opened{}, err
	}
	key := [3]string{binding.Adapter.Use, string(config), strings.Join(g.used, "\x00")}
	if a, ok := s.adapters.Get(key); ok {
		return a, nil
	}
	files := filesystem.Folder(b.Root, b.Dir, s.DataDir, binding.Secrets.DotenvPath(binding.Root))
	if s.Bucket != nil {
		files = filesystem.Bucket(s.Bucket)
	}
	a := opened{hide: g.redactor()}
	// What the filesystem adapter reads depends on the workflow too.
	if a.Adapter, err = builtin.Open(binding.Adapter.Use, config, files); err != nil || binding.Adapter.Use == "filesystem" {
		return a, err
	}
	if first, raced, _ := s.adapters.PeekOrAdd(key, a); raced {
		return first, nil
	}
	return a, nil
}

// redact passes on what a call returned, less the adapter's secrets.
func (a opened) redact(output jsonx.Raw, err error) (jsonx.Raw, error) {
	if err == nil {
		return a.hide.JSON(output), nil
	}
	known := fault.As(err)
	if known == nil {
		return nil, errors.New(a.hide.Text(err.Error()))
	}
	clean := *known
	clean.Message, clean.Details = a.hide.Text(known.Message), a.hide.JSON(known.Details)
	return nil, &clean
}
