package testkit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/library/workflows"
)

// Workflow completes a workflow's YAML: it puts the id, a name (the id with a capital) and
// version 1 before rest, and gives a description to each step that begins "{execution:".
func Workflow(id, rest string) string {
	return fmt.Sprintf("id: %s\nname: %s\nversion: 1\n%s", id, strings.ToUpper(id[:1])+id[1:],
		strings.ReplaceAll(rest, "{execution:", "{description: d, execution:"))
}

// Folder makes a temporary folder. files holds paths and their texts in turn.
func Folder(t testing.TB, files ...string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		Must(t, os.WriteFile(path, []byte(files[i+1]), 0o600))
	}
	return dir
}

// Register registers a workflow from its YAML, in the hub's project if it has one.
func (h *Hub) Register(t testing.TB, source string) *workflows.Workflow {
	t.Helper()
	return h.RegisterPath(t, filepath.Join(Folder(t, "workflow.yaml", source), "workflow.yaml"))
}

// RegisterPath registers the workflow in a file or its folder.
func (h *Hub) RegisterPath(t testing.TB, path string) *workflows.Workflow {
	t.Helper()
	source, err := project.ReadWorkflow(path, h.Project)
	Must(t, err)
	bundle, diagnostics := workflows.Check(source)
	if bundle == nil {
		t.Fatalf("the workflow is not valid: %q", diagnostics.Errors().Strings())
	}
	saved, err := h.App.Register(t.Context(), bundle)
	Must(t, err)
	return saved
}
