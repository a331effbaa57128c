package workflows

import (
	"context"
	"slices"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// listedFile is what a project's file was when a server last started with it.
type listedFile struct {
	Slug string `json:"slug"`
	// Bundle covers the project's settings too; Source covers only what the author wrote.
	Bundle string `json:"bundle"`
	Source string `json:"source"`
}

var listedFiles = store.Collection[listedFile]{Name: "workflow-files", ID: func(f *listedFile) string { return f.Slug }}

// SaveListed is Save for a file that a starting server finds in its project.
// Nobody asked for it, so a file that has not been edited replaces no later source.
func (s *Service) SaveListed(ctx context.Context, tx *store.Tx, b *Bundle, by string, now stamp.Time) error {
	file := listedFile{b.Def.ID, b.Hash, b.content().sourceID(b.Def.ID)}
	last, err := listedFiles.Get(ctx, tx, file.Slug)
	if err != nil || last != nil && *last == file {
		return err
	}
	listedFiles.Put(tx, &file)
	unedited := last != nil && last.Source == file.Source
	if last == nil {
		// A source that the slug has had before is no edit either.
		published, err := sources.Get(ctx, tx, file.Source)
		if err != nil {
			return err
		}
		unedited = published != nil
	}
	was, err := records.Get(ctx, tx, file.Slug)
	if err != nil {
		return err
	}
	if unedited && was != nil {
		current, err := s.Bundle(ctx, tx, was.Bundle)
		if err != nil {
			return err
		}
		if current.content().sourceID(file.Slug) != file.Source {
			b = current.inProjectOf(b)
		}
	}
	_, err = s.Save(ctx, tx, b, by, now)
	return err
}

// inProjectOf returns b's source with the settings and folders of file.
func (b *Bundle) inProjectOf(file *Bundle) *Bundle {
	if b.Language != "" {
		return b
	}
	next := *b
	next.Settings, next.Root, next.Dir = file.Settings, file.Root, file.Dir
	if slices.Equal(b.Def.Extensions, file.Def.Extensions) {
		next.Extensions = file.Extensions
	}
	return next.seal(b.Def)
}
