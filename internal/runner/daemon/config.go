package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/runner/protocol"
)

// Argv is a command and its arguments. No shell reads it.
type Argv []string

// Config is a runner's file. Apart from git and Node, only the commands in it ever run.
type Config struct {
	Name         string   `json:"name"`
	Tags         []string `json:"tags"`
	Capacity     int      `json:"capacity"`
	LeaseSeconds int      `json:"lease_seconds"`
	// StopSeconds is how long tasks may go on once the runner is asked to stop.
	StopSeconds int    `json:"stop_seconds"`
	WorkDir     string `json:"work_dir"`
	// Env names the variables of the runner's own environment that commands get.
	Env []string `json:"env"`

	Handlers   map[string]Argv `json:"handlers"`
	Languages  map[string]Argv `json:"languages"`
	Extensions []string        `json:"extensions"`
	Agent      *Agent          `json:"agent"`
	Repos      map[string]Repo `json:"repos"`
	Hooks      Hooks           `json:"hooks"`

	// dir is the file's folder, where its relative paths start.
	dir string
}

// Agent is the command that answers agent steps.
type Agent struct {
	Command Argv `json:"command"`
	// Answer is the path of the answer in the JSON that the command prints; empty means all that it prints.
	Answer string `json:"answer"`
}

// Repo is a clone that runs may work on.
type Repo struct {
	Path   string `json:"path"`
	Remote string `json:"remote"`
	// Branch is where work starts and is merged, unless input.targetBranch names one of Targets.
	Branch  string   `json:"branch"`
	Targets []string `json:"targets"`
	Checks  []Argv   `json:"checks"`
}

// Hooks says which of the hub's hooks the runner carries out.
type Hooks struct {
	GitPush       bool   `json:"git_push"`
	VercelPreview Argv   `json:"vercel_preview"`
	Scripts       []Argv `json:"scripts"`
}

const defaultStopSeconds = 30

// Load reads and checks a runner's file.
func Load(file string) (*Config, error) {
	source, err := os.ReadFile(file) //nolint:gosec // The operator names the file.
	if err != nil {
		return nil, fmt.Errorf("cannot read the runner's file: %w", err)
	}
	doc, diagnostics := definition.YAMLToJSON(file, source)
	if doc == nil {
		return nil, errors.New(strings.Join(diagnostics.Errors().Strings(), "\n"))
	}
	c := &Config{Capacity: 1, LeaseSeconds: protocol.DefaultLeaseSeconds, StopSeconds: defaultStopSeconds}
	var wrong *json.SemanticError
	switch err := json.Unmarshal(doc, c, json.RejectUnknownMembers(true)); {
	case errors.As(err, &wrong) && errors.Is(err, json.ErrUnknownName):
		return nil, fmt.Errorf("%s: %s is not a setting of a runner", file, wrong.JSONPointer)
	case wrong != nil:
		return nil, fmt.Errorf("%s: %s has the wrong type; a command is a list of quoted words, such as [\"go\", \"test\"]", file, cmp.Or(string(wrong.JSONPointer), "the file"))
	case err != nil:
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if c.dir, err = filepath.Abs(filepath.Dir(file)); err != nil {
		return nil, err
	}
	if problems := c.settle(); len(problems) > 0 {
		slices.Sort(problems)
		return nil, fmt.Errorf("%s: %s", file, strings.Join(problems, "; "))
	}
	return c, nil
}

func (c *Config) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.dir, path)
}

// resolve makes a command's words that start with ./ or ../ absolute, since it runs in another folder.
func (c *Config) resolve(argv Argv) Argv {
	argv = slices.Clone(argv)
	for i, word := range argv {
		if strings.HasPrefix(word, "./") || strings.HasPrefix(word, "../") {
			argv[i] = c.absolute(word)
		}
	}
	return argv
}

// settle fills in defaults, and lists what is wrong.
func (c *Config) settle() (problems []string) {
	require := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Sprintf(format, args...))
		}
	}
	command := func(where string, argv Argv) { require(len(argv) > 0 && argv[0] != "", "%s needs a command", where) }
	require(len(c.Handlers)+len(c.Languages)+len(c.Extensions)+len(c.Repos)+len(c.hookKinds()) > 0 || c.Agent != nil,
		"the runner could do nothing: give it handlers, languages, extensions, an agent, repos or hooks")
	require(c.Capacity >= 1 && c.Capacity <= 32, "capacity must be from 1 to 32")
	require(c.LeaseSeconds >= 2 && c.LeaseSeconds <= 3600, "lease_seconds must be from 2 to 3600")
	require(c.StopSeconds >= 0, "stop_seconds must be 0 or more")
	for name, argv := range c.Handlers {
		command("handlers."+name, argv)
	}
	for name, argv := range c.Languages {
		command("languages."+name, argv)
	}
	if c.Agent != nil {
		command("agent", c.Agent.Command)
	}
	for _, argv := range c.Hooks.Scripts {
		command("each of hooks.scripts", argv)
	}
	for name, repo := range c.Repos {
		require(repo.Path != "", "repos.%s needs the path of a clone", name)
		for _, argv := range repo.Checks {
			command("each of repos."+name+".checks", argv)
		}
		repo.Path, repo.Remote, repo.Branch = c.absolute(repo.Path), cmp.Or(repo.Remote, "origin"), cmp.Or(repo.Branch, "main")
		c.Repos[name] = repo
	}
	if c.WorkDir != "" {
		c.WorkDir = c.absolute(c.WorkDir)
	}
	return problems
}
