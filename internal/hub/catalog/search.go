package catalog

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

type searchIn struct {
	Query string `json:"query" alias:"q" max:"200" doc:"Words to look for in titles, tags and bodies"`
	listIn
}

type searchOut struct {
	Knowledge []*Entry[Knowledge] `json:"knowledge"`
	// Searched counts the entries that were ranked, and Matched those of them that hold a word of the query.
	Searched int `json:"searched,omitzero"`
	Matched  int `json:"matched,omitzero"`
	ops.Paged
}

const (
	// A search reads whole pages until it has windowEntries entries or windowBytes of their text.
	windowEntries = 500
	windowBytes   = 4 << 20
	usualResults  = 10
)

func search(ctx context.Context, call *ops.Call, in *searchIn) (*searchOut, error) {
	if in.Slug != "" || strings.TrimSpace(in.Query) == "" {
		entries, paged, err := knowledge.list(ctx, call, &in.listIn)
		return &searchOut{Knowledge: entries, Paged: paged}, err
	}
	var terms []string
	for _, word := range words(in.Query) {
		if !slices.Contains(terms, word) {
			terms = append(terms, word)
		}
	}
	if terms == nil {
		return nil, fault.Invalid("query has no letter or digit. Give words to look for, or leave it out to list the knowledge.")
	}
	entries, next, err := window(ctx, call.Tx, in.Cursor)
	if err != nil {
		return nil, err
	}
	matches := rank(entries, terms)
	out := &searchOut{Searched: len(entries), Matched: len(matches)}
	for _, m := range matches[:min(len(matches), cmp.Or(in.Limit, usualResults), pageSize)] {
		knowledge.summarize(m.Entry, m.snippetStart())
		out.Knowledge = append(out.Knowledge, m.Entry)
	}
	if out.NextCursor = next; next != "" {
		out.Note = fmt.Sprintf("Only %d entries were searched, in the order of their slugs. Pass nextCursor to search the next ones.", len(entries))
	}
	return out, nil
}

func window(ctx context.Context, tx *store.Tx, cursor string) (entries []*Entry[Knowledge], next string, err error) {
	for size := 0; ; {
		page, err := knowledge.records().List(ctx, tx, store.Listing[Entry[Knowledge]]{Query: store.Query{Limit: pageSize}, Cursor: cursor})
		if err != nil {
			return nil, "", err
		}
		for _, e := range page.Items {
			size += len(valueOf(e.Fields.Body))
		}
		entries, cursor = append(entries, page.Items...), page.NextCursor
		if cursor == "" || len(entries) >= windowEntries || size >= windowBytes {
			return entries, cursor, nil
		}
	}
}

// BM25's usual constants, then how much a word counts for by where it is and how it matches.
const (
	k1, b                 = 1.2, 0.75
	inTitle, inTags       = 3.0, 2.0
	asPrefix, prefixBytes = 0.5, 3
)

// match is what ranking knows of one entry. Its slices have a value for each term.
type match struct {
	*Entry[Knowledge]
	// inHead counts a term in the title, slug and tags, whose lengths do not matter.
	inHead, inBody []float64
	first          []int
	length         float64
	// at is where the body first holds the rarest term that it has.
	at int
}

// rank returns the entries that hold any of the terms, best first, by BM25F.
func rank(entries []*Entry[Knowledge], terms []string) []*match {
	matches, holders, total := make([]*match, len(entries)), make([]float64, len(terms)), 0.0
	for i, e := range entries {
		m := count(e, terms)
		for t := range terms {
			if m.inHead[t]+m.inBody[t] > 0 {
				holders[t]++
			}
		}
		matches[i], total = m, total+m.length
	}
	n := float64(len(entries))
	for _, m := range matches {
		norm, rarest := 1-b+b*m.length*n/max(total, 1), 0.0
		for t := range terms {
			rarity, frequency := math.Log(1+(n-holders[t]+0.5)/(holders[t]+0.5)), m.inHead[t]+m.inBody[t]/norm
			m.Score += rarity * frequency * (k1 + 1) / (frequency + k1)
			if m.inBody[t] > 0 && rarity > rarest {
				rarest, m.at = rarity, m.first[t]
			}
		}
		// Rounding up keeps the faintest match above zero.
		m.Score = math.Ceil(m.Score*1e4) / 1e4
	}
	matches = slices.DeleteFunc(matches, func(m *match) bool { return m.Score == 0 })
	slices.SortStableFunc(matches, func(x, y *match) int { return cmp.Compare(y.Score, x.Score) })
	return matches
}

func count(e *Entry[Knowledge], terms []string) *match {
	m := &match{Entry: e, inHead: make([]float64, len(terms)), inBody: make([]float64, len(terms)), first: make([]int, len(terms))}
	head := func(text string, weight float64) {
		for _, word := range words(text) {
			for t, term := range terms {
				m.inHead[t] += weight * likeness(word, term)
			}
		}
	}
	head(e.Fields.Title, inTitle)
	head(e.Fields.Slug+" "+strings.Join(e.Fields.Tags, " "), inTags)
	for at, word := range words(valueOf(e.Fields.Body)) {
		m.length++
		for t, term := range terms {
			if m.inBody[t] == 0 {
				m.first[t] = at
			}
			m.inBody[t] += likeness(word, term)
		}
	}
	return m
}

// likeness lets "deploy" find "deployment", without the rules of any one language.
func likeness(word, term string) float64 {
	switch {
	case word == term:
		return 1
	case len(term) >= prefixBytes && strings.HasPrefix(word, term):
		return asPrefix
	default:
		return 0
	}
}

// snippetStart is the start of a word shortly before the match.
func (m *match) snippetStart() int {
	const lead = 60
	if m.at <= lead {
		return 0
	}
	before := (*m.Fields.Body)[m.at-lead : m.at]
	if space := strings.IndexAny(before, " \n"); space >= 0 {
		return m.at - lead + space + 1
	}
	return m.at
}

// words yields text's words in lower case, each with its offset. Scripts that are
// written without spaces have a word for each character.
func words(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		start, alone := -1, false
		for i, r := range text + " " {
			inWord := unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
			single := r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
			if start >= 0 && (!inWord || single || alone) {
				if !yield(start, strings.ToLower(text[start:i])) {
					return
				}
				start = -1
			}
			if inWord && start < 0 {
				start, alone = i, single
			}
		}
	}
}
