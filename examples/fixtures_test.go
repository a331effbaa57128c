package examples_test

import (
	"path/filepath"
	"testing"

	"github.com/stepwell/stepwell/internal/cli/fixture"
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/library/project"
)

func TestExamplesPassTheirFixtures(t *testing.T) {
	p, err := project.Open(".")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range p.Workflows {
		source, err := project.ReadWorkflow(path, p)
		if err != nil {
			t.Fatal(err)
		}
		def, diagnostics := definition.Load(source.File, source.Text, source.Read)
		if def == nil {
			t.Fatal(diagnostics.Strings())
		}
		results, err := fixture.CheckFolder(def, filepath.Join(source.Dir, "fixtures"))
		if err != nil {
			t.Error(err)
		}
		for _, result := range results {
			if !result.Passed {
				t.Errorf("%s: %q", result.File, result.Problems)
			}
		}
	}
}
