package workflows

import (
	"fmt"
	"slices"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/library/project"
)

// Binding is what a step calls, and the project whose secrets it may use.
type Binding struct {
	// Adapter is a built-in one. When it is zero, the step calls Handler, or else looks in Extensions.
	Adapter project.Adapter
	// Handler may stand for an adapter that a module's factory makes.
	Handler    *project.Handler
	Extensions []project.Extension
	Root       string
	Secrets    project.SecretSources
}

// Local reports whether the step runs a program on the server's machine.
func (b Binding) Local() bool { return b.Extensions != nil || b.Handler != nil && b.Handler.Local() }

// Bind finds what a step calls: in the settings that the bundle pins, else in the server's
// own project, else in its extensions. When none has it, the Block says what is missing.
func (s *Service) Bind(b *Bundle, step *definition.Step) (Binding, *engine.Block) {
	if b.Language != "" {
		return Binding{}, b.Lacks(step, fmt.Sprintf("Step %q is %s source, which needs a runner that has a command for that language.", step.Name, b.Language))
	}
	binding, ok := s.find(b, step)
	need := b.requirement(step)
	needs := func(why string) *engine.Block {
		return b.Lacks(step, fmt.Sprintf("Step %q needs the %s %q%s", step.Name, need.Kind, need.Name, why))
	}
	switch {
	case ok && s.OnAWS && binding.Local():
		return Binding{}, needs(". A hub on AWS runs no command or JavaScript, so start a runner that has it.")
	case ok:
		return binding, nil
	case len(b.Def.Extensions) > 0:
		return Binding{}, needs(", but the workflow's extensions are not loaded. Register it from disk, where they are, or start a runner that has them.")
	case step.Service == "":
		return Binding{}, needs(", which this server does not have. Add it to the handlers of the project's stepwell.yaml, or start a runner that has it.")
	default:
		return Binding{}, needs(". Add it to the adapters of the project's stepwell.yaml and register the workflow again.")
	}
}

func (s *Service) find(b *Bundle, step *definition.Step) (Binding, bool) {
	need := b.requirement(step)
	binding, ok := listedIn(b.Settings, b.Root, need)
	if ok {
		return binding, true
	}
	if s.project != nil {
		if own, ok := listedIn(s.project.Settings, s.project.Root, need); ok {
			return own, true
		}
	}
	switch {
	case need == engine.Requirement{Kind: engine.NeedsAdapter, Name: "filesystem"}, need == engine.Requirement{Kind: engine.NeedsAdapter, Name: "stepwell"}:
		return Binding{Adapter: project.Adapter{Use: need.Name}}, true
	case s.ExtensionsModule != "":
		binding.Extensions = []project.Extension{{Path: s.ExtensionsModule}}
	default:
		binding.Extensions = b.Extensions
	}
	return binding, binding.Extensions != nil
}

func listedIn(settings project.Settings, root string, need engine.Requirement) (Binding, bool) {
	binding := Binding{Root: root, Secrets: settings.Secrets}
	if need.Kind == engine.NeedsHandler {
		h, ok := settings.Handlers[need.Name]
		if ok {
			binding.Handler = &h
		}
		return binding, ok
	}
	a, ok := settings.Adapters[need.Name]
	if _, _, isModule := project.Module(a.Use); isModule {
		binding.Handler = &project.Handler{Use: a.Use, Config: a.Config}
	} else {
		binding.Adapter = a
	}
	return binding, ok
}

func (b *Bundle) requirement(step *definition.Step) engine.Requirement {
	if step.Service == "" {
		return engine.Requirement{Kind: engine.NeedsHandler, Name: step.Handler}
	}
	return engine.Requirement{Kind: engine.NeedsAdapter, Name: b.Def.Services[step.Service].Adapter}
}

// Lacks is the Block for a step whose handler or adapter cannot be used here.
func (b *Bundle) Lacks(step *definition.Step, message string) *engine.Block {
	need := b.requirement(step)
	if need.Kind == engine.NeedsAdapter {
		return MissingAdapter(need.Name, message)
	}
	return &engine.Block{Requirement: need, Code: "ENGINE_HANDLER_NOT_REGISTERED", Message: message}
}

// MissingAdapter is the Block for an adapter that cannot be used.
func MissingAdapter(name, message string) *engine.Block {
	return &engine.Block{Requirement: engine.Requirement{Kind: engine.NeedsAdapter, Name: name}, Code: "ENGINE_ADAPTER_NOT_REGISTERED", Message: message}
}

// Missing describes each handler and adapter that a run of the bundle would lack. It loads no code, so it
// takes extensions to have what is asked of them, and a workflow that asks for runners to find its handlers there.
func (s *Service) Missing(b *Bundle) (messages []string) {
	var seen []engine.Requirement
	for _, step := range b.Def.Steps {
		if !step.Calls() || step.Workflow != "" || step.Service == "" && len(b.Policy.RunnerTags) > 0 {
			continue
		}
		if _, block := s.Bind(b, step); block != nil && !slices.Contains(seen, block.Requirement) {
			seen, messages = append(seen, block.Requirement), append(messages, block.Message)
		}
	}
	return messages
}
