package workflows

import (
	"context"
	"fmt"

	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// published describes a source that is stored for a slug, and never changes. The
// tools call it a bundle; unlike a Bundle, it holds no settings and no policy.
type published struct {
	ID        string     `json:"id"`
	Slug      string     `json:"capabilitySlug"`
	Version   int        `json:"version"`
	Language  string     `json:"language"`
	SizeBytes int        `json:"sizeBytes"`
	SHA256    string     `json:"sha256"`
	CreatedAt stamp.Time `json:"createdAt"`
	CreatedBy string     `json:"createdBy"`
}

type storedSource struct {
	About   published `json:"about"`
	Content content   `json:"content"`
}

var (
	// sourceList holds no code, so that lists stay cheap. A slug's rows stand together, in order of version.
	sourceList = store.Collection[published]{
		Name: "sources",
		ID:   func(p *published) string { return fmt.Sprintf("%s%010d", sourcesOf(p.Slug).After, p.Version) },
	}
	sources = store.Collection[storedSource]{Name: "source", Spread: true, ID: func(s *storedSource) string { return s.About.ID }}
)

// sourcesOf finds a slug's sources, newest first. The slug is hashed so that none is a prefix of another.
func sourcesOf(slug string) store.Query {
	prefix := digest.Of([]byte(slug))[:32]
	return store.Query{After: prefix + "#", Before: prefix + "$", Descending: true}
}

// publish stages the content as the slug's next source, unless the slug already has it.
func publish(ctx context.Context, tx *store.Tx, slug string, c content, by string, now stamp.Time) (*published, error) {
	p := &published{c.sourceID(slug), slug, 1, c.Language, len(c.Code), c.sha256(), now, by}
	known, err := sources.Get(ctx, tx, p.ID)
	if err != nil {
		return nil, err
	}
	if known != nil {
		return &known.About, nil
	}
	newest := sourcesOf(slug)
	newest.Limit = 1
	page, err := sourceList.List(ctx, tx, store.Listing[published]{Query: newest})
	if err != nil {
		return nil, err
	}
	if len(page.Items) > 0 {
		p.Version = page.Items[0].Version + 1
	}
	sourceList.Create(tx, p)
	sources.Create(tx, &storedSource{*p, c})
	return p, nil
}

func findSource(ctx context.Context, tx *store.Tx, id string) (*storedSource, error) {
	source, err := sources.Get(ctx, tx, id)
	if err == nil && source == nil {
		err = fault.NotFound("There is no bundle %.100q. Call list_workflow_bundles to see what there is.", id).Coded("workflow_bundle_missing")
	}
	return source, err
}

type sourcesIn struct {
	Workflow string `json:"workflow" alias:"capability,capabilitySlug,slug"`
	ops.Paging
}

type sourcesOut struct {
	Bundles []*published `json:"bundles"`
	ops.Paged
}

func listSources(ctx context.Context, call *ops.Call, in *sourcesIn) (*sourcesOut, error) {
	q := store.Query{Descending: true}
	if in.Workflow != "" {
		q = sourcesOf(in.Workflow)
	}
	q.Limit = 50
	found, paged, err := ops.List(ctx, call, sourceList, q, in.Paging, nil)
	return &sourcesOut{found, paged}, err
}

type getSourceIn struct {
	BundleID string `json:"bundleId" required:"true" alias:"id"`
	File     string `json:"file" doc:"Return only this one of the files"`
}

type shownSource struct {
	published
	Code string `json:"code,omitzero"`
	shownFiles
}

type publishedOut struct {
	Bundle   shownSource `json:"bundle"`
	Warnings []string    `json:"warnings,omitempty"`
}

func getSource(ctx context.Context, call *ops.Call, in *getSourceIn) (*publishedOut, error) {
	source, err := findSource(ctx, call.Tx, in.BundleID)
	if err != nil {
		return nil, err
	}
	files, err := source.Content.show(in.File)
	return &publishedOut{Bundle: shownSource{source.About, source.Content.Code, files}}, err
}

type publishIn struct {
	Workflow string            `json:"workflow" required:"true" min:"1" max:"200" alias:"capability,capabilitySlug,slug" doc:"The slug, which need not exist yet"`
	Code     string            `json:"code" required:"true" min:"1" alias:"source"`
	Language string            `json:"language" doc:"Default: yaml for a workflow file, else tsx"`
	Files    map[string]string `json:"files" doc:"A YAML workflow's profiles and context files, by path"`
}

func (s *Service) publishSource(ctx context.Context, call *ops.Call, in *publishIn) (*publishedOut, error) {
	c, err := content{}.revised(Program{Source: in.Code, Language: in.Language, Files: in.Files})
	if err != nil {
		return nil, err
	}
	b, warnings, err := s.check(c, nil)
	if err != nil {
		return nil, err
	}
	p, err := publish(ctx, call.Tx, in.Workflow, b.content(), call.Caller.Name, call.Now)
	if err != nil {
		return nil, err
	}
	call.Target, call.Detail = p.ID, p.Slug
	return &publishedOut{shownSource{published: *p}, warnings}, nil
}
