package catalog

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Entry is a stored Agent, Skill or Knowledge.
type Entry[F any] struct {
	Fields F `json:",embed"` //nolint:staticcheck // It does not know this option of json v2.
	// Version rises with each change.
	Version   int        `json:"version"`
	CreatedAt stamp.Time `json:"createdAt"`
	UpdatedAt stamp.Time `json:"updatedAt"`
	// Snippet stands in for the long text in a list, and Score is a search's rank. Neither is stored.
	Snippet string  `json:"snippet,omitzero"`
	Score   float64 `json:"score,omitzero"`
}

// kind is all that tells one type of entry from another.
type kind[F any] struct {
	ops.Noun
	titleField string
	defaults   func() F
	parts      func(*F) parts
}

// parts points at the fields that every kind has under some name.
type parts struct {
	slug, title *string
	text        **string
	lists       [][]string
}

const (
	slugLength    = 64
	itemLength    = 100
	snippetLength = 200
	// pageSize keeps a page of the largest entries inside a reply.
	pageSize = 50
)

func (k *kind[F]) records() store.Collection[Entry[F]] {
	return store.Collection[Entry[F]]{Name: "catalog#" + k.Name, ID: func(e *Entry[F]) string { return *k.parts(&e.Fields).slug }}
}

type listIn struct {
	Slug string `json:"slug" alias:"id" doc:"Only this entry, with its whole text"`
	ops.Paging
}

// list returns a page of summaries in the order of their slugs, or the one entry that in names.
func (k *kind[F]) list(ctx context.Context, call *ops.Call, in *listIn) ([]*Entry[F], ops.Paged, error) {
	if in.Slug != "" {
		e, err := ops.Find(ctx, call.Tx, k.records(), k.Noun, in.Slug)
		return []*Entry[F]{e}, ops.Paged{}, err
	}
	in.Limit = min(in.Limit, pageSize)
	entries, paged, err := ops.List(ctx, call, k.records(), store.Query{Limit: pageSize}, in.Paging, nil)
	for _, e := range entries {
		k.summarize(e, 0)
	}
	return entries, paged, err
}

// summarize replaces an entry's long text with a snippet that starts at the given byte.
func (k *kind[F]) summarize(e *Entry[F], from int) {
	text := k.parts(&e.Fields).text
	rest := valueOf(*text)[from:]
	shown := shorten.To(rest, snippetLength)
	e.Snippet, *text = strings.Join(strings.Fields(shown), " "), nil
	if from > 0 {
		e.Snippet = "…" + e.Snippet
	}
	if shown != rest {
		e.Snippet += "…"
	}
}

// save lays patch over the entry with that slug, or over the defaults. Without a slug, patch names the entry.
func (k *kind[F]) save(ctx context.Context, call *ops.Call, slug string, patch F) (*Entry[F], error) {
	given := k.parts(&patch)
	if slug != "" && *given.slug != "" && *given.slug != slug {
		return nil, fault.Invalid("A slug cannot be changed. Leave %s.slug out, or call create_%[1]s.", k.Name)
	}
	*given.title = strings.TrimSpace(*given.title)
	*given.slug = cmp.Or(slug, *given.slug, slugOf(*given.title))
	if err := k.check(given); err != nil {
		return nil, err
	}
	old, err := k.records().Get(ctx, call.Tx, *given.slug)
	if err != nil {
		return nil, err
	}
	if old == nil {
		switch {
		case *given.title == "" && slug != "":
			return nil, k.Missing(slug)
		case *given.title == "":
			return nil, fault.Invalid("A new entry needs %s.%s.", k.Name, k.titleField)
		}
		old, call.Audit = &Entry[F]{Fields: k.defaults(), CreatedAt: call.Now}, k.Name+".created"
	}
	call.Target = *given.slug
	fields := jsonx.Must(ops.Overlay(old.Fields, patch))
	if bytes.Equal(fields, jsonx.Must(old.Fields)) {
		return old, nil
	}
	e := &Entry[F]{Version: old.Version + 1, CreatedAt: old.CreatedAt, UpdatedAt: call.Now}
	if err := jsonx.Unmarshal(fields, &e.Fields); err != nil {
		return nil, err
	}
	k.records().Put(call.Tx, e)
	return e, nil
}

func (k *kind[F]) check(given parts) error {
	if slug := *given.slug; slug == "" || slug != slugOf(slug) {
		return fault.Invalid("Give %s.slug: up to %d lower-case letters and digits, with single hyphens between them.", k.Name, slugLength)
	}
	for _, item := range slices.Concat(given.lists...) {
		if item == "" || utf8.RuneCountInString(item) > itemLength {
			return fault.Invalid("Each item of a list in %s must have 1 to %d characters.", k.Name, itemLength)
		}
	}
	return nil
}

func slugOf(title string) string {
	words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	return strings.TrimSuffix(shorten.To(strings.Join(words, "-"), slugLength), "-")
}

func valueOf(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
