package examples_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/connect/adapter/builtin"
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/library/project"
)

func TestExamplesLoadWithoutWarnings(t *testing.T) {
	p, err := project.Open(".")
	if err != nil {
		t.Fatal(err)
	}
	if len(p.Workflows) != 14 {
		t.Errorf("the project lists %q, want 14 workflows", p.Workflows)
	}
	for name, a := range p.Settings.Adapters {
		if _, err := builtin.Open(a.Use, a.Config, nil); err != nil {
			t.Errorf("adapter %s: %v", name, err)
		}
	}
	for _, path := range p.Workflows {
		source, err := project.ReadWorkflow(path, p)
		if err != nil {
			t.Fatal(err)
		}
		_, diagnostics := definition.Load(source.File, source.Text, source.Read)
		for _, line := range diagnostics.Strings() {
			t.Error(line)
		}
	}
}
