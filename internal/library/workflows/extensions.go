package workflows

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/library/project"
)

// pin records the modules that a file on disk names. A module that is absent
// only draws a warning, since a runner may have what it supplies.
func (b *Bundle) pin(src *project.Source, diagnostics definition.Diagnostics) (*Bundle, definition.Diagnostics) {
	for _, rel := range b.Def.Extensions {
		extension, err := src.Extension(rel)
		if err == nil {
			b.Extensions = append(b.Extensions, extension)
			continue
		}
		diagnostics = append(diagnostics, definition.Diagnostic{
			File: src.File, Line: 1, Column: 1, Code: "EXTENSION_UNREADABLE", Warning: errors.Is(err, fs.ErrNotExist),
			Message: fmt.Sprintf("cannot use the extension %q: %v", rel, err),
		})
	}
	if len(diagnostics.Errors()) > 0 {
		return nil, diagnostics
	}
	return b.seal(b.Def), diagnostics
}
