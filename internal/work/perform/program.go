package perform

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/stepwell/stepwell/internal/connect/handler"
	"github.com/stepwell/stepwell/internal/connect/process"
	"github.com/stepwell/stepwell/internal/library/project"
)

// loadTime bounds the modules' top-level code, which runs while a step is being claimed.
const loadTime = 10 * time.Second

// program returns the command or the modules that a binding names.
func (s *Service) program(ctx context.Context, g *grant, in handler.Input, secrets map[string]string) (callee, error) {
	env := process.BaseEnv()
	for name, value := range secrets {
		if process.Reserved(name) {
			return nil, fmt.Errorf("a secret named %s would change how the program runs; give it another name", name)
		}
		env = append(env, name+"="+value)
	}
	h, root := g.binding.Handler, g.binding.Root
	if h != nil && h.Use == "" {
		return handler.Command{Argv: h.Command, Dir: root, Env: env}, installed(root, h.Command[0])
	}
	if err := installed(root, "node"); err != nil {
		return nil, err
	}
	if h == nil {
		// With no project, the folder is the module's, never the one that the server was started in.
		files := g.binding.Extensions
		return s.extensions(ctx, files, handler.Modules{Dir: cmp.Or(root, filepath.Dir(files[0].Path)), Env: env}, in)
	}
	config, err := g.expand(ctx, h.Config)
	file, export, _ := project.Module(h.Use)
	return handler.Modules{Dir: root, Env: env, Factory: &handler.Factory{Path: filepath.Join(root, file), Export: export, Config: config}}, err
}

// installed returns an error unless the program can be started from root.
func installed(root, program string) error {
	path := program
	if !filepath.IsAbs(program) && filepath.Base(program) != program {
		path = filepath.Join(root, program)
	}
	if _, err := exec.LookPath(path); err != nil {
		return fmt.Errorf("this machine has no program %q that can be run; install it and call advance_run, or start a runner that has it", program)
	}
	return nil
}

// extensions checks that the files are those that the run is pinned to, and that they supply what in calls.
func (s *Service) extensions(ctx context.Context, files []project.Extension, modules handler.Modules, in handler.Input) (callee, error) {
	for _, file := range files {
		// The operator's --extensions-module has no hash: it is there to run other code than was pinned.
		if file.SHA256 != "" {
			if err := file.Verify(); err != nil {
				return nil, err
			}
		}
		modules.Paths = append(modules.Paths, file.Path)
	}
	key := fmt.Sprint(files, in.Label())
	if _, ok := s.supplied.Load(key); ok {
		return modules, nil
	}
	ctx, cancel := context.WithTimeout(ctx, loadTime)
	defer cancel()
	names, adapters, err := modules.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("the extensions did not load: %w", err)
	}
	name := in.Handler
	if in.Adapter != nil {
		names, name = adapters, in.Adapter.Name
	}
	if !slices.Contains(names, name) {
		return nil, fmt.Errorf("the extensions have only %q; add it there or to the project file, or start a runner that has it", names)
	}
	s.supplied.Store(key, true)
	return modules, nil
}
