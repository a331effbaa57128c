package cli

import (
	"fmt"
	"io"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/library/workflows"
)

// loaded is a set of workflow files, read and checked.
type loaded struct {
	// bundles are those of the files without errors.
	bundles     []*workflows.Bundle
	diagnostics definition.Diagnostics
}

// load checks every file, so that all problems are shown at once. When proj is nil, each file has its nearest project.
func load(paths []string, proj *project.Project) loaded {
	var all loaded
	fail := func(file, code, message string) {
		all.diagnostics = append(all.diagnostics, definition.Diagnostic{File: file, Line: 1, Column: 1, Code: code, Message: message})
	}
	fileOf := map[string]string{}
	for _, path := range paths {
		source, err := project.ReadWorkflow(path, proj)
		if err != nil {
			fail(path, "FILE_UNREADABLE", err.Error())
			continue
		}
		bundle, diagnostics := workflows.Check(source)
		all.diagnostics = append(all.diagnostics, diagnostics...)
		if bundle == nil {
			continue
		}
		if other, taken := fileOf[bundle.Def.ID]; taken {
			fail(source.File, "DUPLICATE_ID", fmt.Sprintf("the id %q is also that of %s; change one of them", bundle.Def.ID, other))
			continue
		}
		fileOf[bundle.Def.ID] = source.File
		all.bundles = append(all.bundles, bundle)
	}
	return all
}

func (l loaded) printDiagnostics(w io.Writer) {
	for _, d := range l.diagnostics {
		if d.Warning {
			d.Message = "warning: " + d.Message
		}
		fmt.Fprintln(w, d)
	}
}

// loadAll is load for a command that registers: one error refuses every file.
func loadAll(stderr io.Writer, paths []string, proj *project.Project) ([]*workflows.Bundle, error) {
	all := load(paths, proj)
	all.printDiagnostics(stderr)
	if n := len(all.diagnostics.Errors()); n > 0 {
		return nil, fmt.Errorf("%s; nothing was registered", count(n, "error"))
	}
	return all.bundles, nil
}

// openProject returns nil for no folder.
func openProject(dir string) (*project.Project, error) {
	if dir == "" {
		return nil, nil
	}
	return project.Open(dir)
}

// loadProject reads a server's project, if it has one, and the workflows that it lists.
func loadProject(stderr io.Writer, dir string) (*project.Project, []*workflows.Bundle, error) {
	proj, err := openProject(dir)
	if proj == nil || err != nil {
		return nil, nil, err
	}
	bundles, err := loadAll(stderr, proj.Workflows, proj)
	return proj, bundles, err
}
