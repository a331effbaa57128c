package workflows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Bundle is everything that a run is pinned to. It is stored under the hash of its JSON, and never changes.
type Bundle struct {
	Hash string                 `json:"-"`
	Def  *definition.Definition `json:"-"`

	// Definition is Def's JSON. Runs never load Source again, so a stricter loader cannot strand them.
	Definition jsonx.Raw `json:"definition"`
	// Language is that of a Source that is code, which the one step runs. It is empty for a workflow file.
	Language string `json:"language,omitzero"`
	// Source and Files are what the author wrote; Files are by path from the workflow's folder.
	Source   string            `json:"source,omitzero"`
	Files    map[string]string `json:"files,omitempty"`
	Settings project.Settings  `json:"settings,omitzero"`
	Policy   Policy            `json:"policy,omitzero"`
	// OutputSchema describes a run's output to callers.
	OutputSchema jsonx.Raw `json:"outputSchema,omitzero"`
	// Written is what the file itself says, if the hub has overridden any of it.
	Written *Heading `json:"written,omitzero"`
	// Root and Dir are the project's and the workflow's folder on the machine that registered it.
	Root string `json:"root,omitzero"`
	Dir  string `json:"dir,omitzero"`
	// Extensions are the only modules that the definition may run. Nothing but a file on disk adds one.
	Extensions []project.Extension `json:"extensions,omitempty"`
}

// Check loads a workflow file. The bundle is nil if the file has errors.
func Check(src *project.Source) (*Bundle, definition.Diagnostics) {
	b := &Bundle{Source: string(src.Text), Settings: src.Project.Settings, Root: src.Project.Root, Dir: src.Dir}
	b, diagnostics := b.load(src.File, src.Read)
	if b != nil {
		for _, problem := range new(Service).misfits(b) {
			b, diagnostics = nil, append(diagnostics, definition.Diagnostic{File: src.File, Line: 1, Column: 1, Code: "KEY_NOT_ALLOWED", Message: problem})
		}
	}
	if b == nil || len(b.Def.Extensions) == 0 {
		return b, diagnostics
	}
	return b.pin(src, diagnostics)
}

func (b *Bundle) load(file string, read func(string) ([]byte, error)) (*Bundle, definition.Diagnostics) {
	b.Files = map[string]string{}
	def, diagnostics := definition.Load(file, []byte(b.Source), func(rel string) ([]byte, error) {
		data, err := read(rel)
		if err == nil {
			b.Files[rel] = string(data)
		}
		return data, err
	})
	if def == nil {
		return nil, diagnostics
	}
	return b.seal(def), diagnostics
}

// Plan bundles a definition that has no file.
func Plan(def *definition.Definition) *Bundle { return new(Bundle).seal(def) }

func (b *Bundle) seal(def *definition.Definition) *Bundle {
	b.Def, b.Definition = def, jsonx.Must(def)
	b.Policy.Secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(b.Policy.Secrets, def.Secrets))))
	b.Hash = digest.Of(jsonx.Must(b))
	return b
}

// size estimates a bundle's memory. Decoded, a definition takes a few times its JSON.
func (b *Bundle) size() int {
	n := 4*len(b.Definition) + len(b.Source)
	for _, text := range b.Files {
		n += len(text)
	}
	return n
}

func bundleKey(hash string) store.Key { return store.Key{PK: "bundle#" + hash, SK: "-"} }

func (b *Bundle) store(tx *store.Tx) {
	tx.Overwrite(store.Item{Key: bundleKey(b.Hash), Data: jsonx.Must(b)})
}

// Bundle returns the bundle with the hash.
func (s *Service) Bundle(ctx context.Context, tx *store.Tx, hash string) (*Bundle, error) {
	if b, ok := s.bundles.Get(hash); ok {
		return b, nil
	}
	b, err := ReadBundle(ctx, tx, hash)
	if err == nil {
		s.bundles.Add(hash, b)
	}
	return b, err
}

// ErrBundleDamaged reports a bundle that is missing, or is not what was stored.
var ErrBundleDamaged = errors.New("the workflow bundle is missing or does not match its hash")

// ReadBundle reads a bundle from the store and checks it against its hash.
func ReadBundle(ctx context.Context, tx *store.Tx, hash string) (*Bundle, error) {
	data, err := StoredBundle(ctx, tx, hash)
	if err != nil {
		return nil, err
	}
	return DecodeBundle(hash, data)
}

// StoredBundle returns a bundle's bytes unchecked, or none if it is missing.
func StoredBundle(ctx context.Context, tx *store.Tx, hash string) ([]byte, error) {
	item, err := tx.Get(ctx, bundleKey(hash))
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return item.Data, err
}

// DecodeBundle checks a bundle's bytes against its hash, and decodes them.
func DecodeBundle(hash string, data []byte) (b *Bundle, err error) {
	if digest.Of(data) != hash {
		return nil, fmt.Errorf("%w: %s", ErrBundleDamaged, hash)
	}
	b = &Bundle{Hash: hash}
	if err = jsonx.UnmarshalStored(data, b); err == nil {
		b.Def, err = definition.Decode(b.Definition)
	}
	if err != nil {
		return nil, cmp.Or(store.Newer("workflow bundle "+hash, err), err)
	}
	return b, nil
}

// Definition returns a bundle's definition.
func (s *Service) Definition(ctx context.Context, tx *store.Tx, hash string) (*definition.Definition, error) {
	b, err := s.Bundle(ctx, tx, hash)
	if err != nil {
		return nil, err
	}
	return b.Def, nil
}
