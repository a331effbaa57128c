package ops

import (
	"context"
	"strings"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Noun is how operations speak of one type of record.
type Noun struct {
	// Name is one record in a sentence, such as "board".
	Name string
	// Lister is the tool that shows which records exist.
	Lister string
	// Toolset lists the operations, and Path starts their routes.
	Toolset, Path string
}

// Missing is the 404 for an id that no record has. Its code is the name followed by _not_found.
func (n Noun) Missing(id string) *fault.Error {
	return fault.NotFound("There is no %s %.64q. Call %s.", n.Name, id, n.Lister).Coded(strings.ReplaceAll(n.Name, " ", "_") + "_not_found")
}

// Spec describes an operation that every token may call, with its path below the noun's.
func (n Noun) Spec(name, method, path, description string) Spec {
	return Spec{Name: name, Description: description, Method: method, Path: n.Path + path, Toolset: n.Toolset}
}

// Audited returns s for the given scopes, with the action that its success records.
func (s Spec) Audited(action string, scopes []Scope) Spec {
	s.Audit, s.Scopes = action, scopes
	return s
}

// Find returns the record with this id, or the noun's 404.
func Find[T any](ctx context.Context, tx *store.Tx, c store.Collection[T], n Noun, id string) (*T, error) {
	record, err := c.Get(ctx, tx, id)
	if err == nil && record == nil {
		return nil, n.Missing(id)
	}
	return record, err
}
