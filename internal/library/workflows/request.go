package workflows

import (
	"fmt"

	"github.com/stepwell/stepwell/internal/core/definition"
)

// Misfit says why a step's request block cannot go to what the step is bound to, or returns "".
func (b Binding) Misfit(step *definition.Step) string {
	if step.Request == nil || b.Adapter.Use == "http" {
		return ""
	}
	return fmt.Sprintf("step %q has a request, which only the http adapter takes, and the service %q has another; use service_method, operation and input_map", step.Name, step.Service)
}

// misfits lists those of a bundle's steps whose adapters are known.
func (s *Service) misfits(b *Bundle) (problems []string) {
	for _, step := range b.Def.Steps {
		if step.Request == nil {
			continue
		}
		// Extensions are only the last resort: the server's project may yet have the adapter.
		if binding, ok := s.find(b, step); ok && binding.Extensions == nil && binding.Misfit(step) != "" {
			problems = append(problems, binding.Misfit(step))
		}
	}
	return problems
}
