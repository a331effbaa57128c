package project

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Settings is the part of a project file that a run is pinned to. Its
// ${secret:NAME} references are unresolved, so it is safe to store.
type Settings struct {
	Adapters  map[string]Adapter  `json:"adapters,omitempty"`
	Handlers  map[string]Handler  `json:"handlers,omitempty"`
	Notifiers map[string]Notifier `json:"notifiers,omitempty"`
	Secrets   SecretSources       `json:"secrets,omitzero"`
}

// Adapter is a built-in adapter, or a module's factory, with its configuration.
type Adapter struct {
	Use    string    `json:"use"`
	Config jsonx.Raw `json:"config,omitzero"`
}

// Parse reads the text of a project file. Errors start with file and are
// listed together, one a line.
func Parse(file string, source []byte) (Settings, error) {
	settings, _, err := parse(file, source)
	return settings, err
}

func parse(file string, source []byte) (settings Settings, workflows []string, err error) {
	if isBlank(source) {
		return Settings{}, nil, nil
	}
	doc, diagnostics := definition.YAMLToJSON(file, source)
	if problems := diagnostics.Errors(); len(problems) > 0 {
		return Settings{}, nil, errors.New(strings.Join(problems.Strings(), "\n"))
	}
	c := checker{file: file}
	top := c.fields("the file", doc, "version", "workflows", "adapters", "handlers", "processors", "notifiers", "secrets")
	if version := top["version"]; version != nil && string(version) != "1" {
		c.refuse("version is %s; only version 1 is known", version)
	}
	c.decode("workflows", top["workflows"], &workflows, "a list of paths")
	settings.Handlers = c.handlers(top["handlers"])
	settings.Notifiers = c.notifiers(top["notifiers"])
	settings.Adapters = c.adapters(top["adapters"])
	settings.Secrets = c.secrets(top["secrets"])
	for where, config := range settings.configs() {
		if _, err := Expand(config, func(string) (string, error) { return "", nil }); err != nil {
			c.refuse("%s: %v", where, err)
		}
	}
	if len(c.problems) > 0 {
		slices.Sort(c.problems)
		return Settings{}, nil, errors.New(strings.Join(c.problems, "\n"))
	}
	return settings, workflows, nil
}

// isBlank reports whether source holds only comments and white space.
func isBlank(source []byte) bool {
	for line := range bytes.Lines(source) {
		if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' {
			return false
		}
	}
	return true
}

// configs returns each value that may refer to secrets, by its place in the file.
func (s Settings) configs() map[string]jsonx.Raw {
	all := map[string]jsonx.Raw{}
	for name, a := range s.Adapters {
		all["adapters."+name] = a.Config
	}
	for name, h := range s.Handlers {
		all["handlers."+name] = jsonx.Must(h)
	}
	for name, n := range s.Notifiers {
		all["notifiers."+name] = n.Config
	}
	return all
}

// checker gathers a file's problems. They never quote a setting's value, which
// may be a credential written in place.
type checker struct {
	file     string
	problems []string
}

func (c *checker) refuse(format string, args ...any) {
	c.problems = append(c.problems, c.file+": "+fmt.Sprintf(format, args...))
}

func (c *checker) decode(where string, value jsonx.Raw, into any, want string) {
	if value != nil && jsonx.Unmarshal(value, into) != nil {
		c.refuse("%s must be %s", where, want)
	}
}

// fields reads a map whose keys are all known.
func (c *checker) fields(where string, value jsonx.Raw, known ...string) map[string]jsonx.Raw {
	var fields map[string]jsonx.Raw
	c.decode(where, value, &fields, "a map")
	for key := range maps.Keys(fields) {
		if slices.Contains(known, key) {
			continue
		}
		hint := "the keys are " + strings.Join(known, ", ")
		if i := slices.IndexFunc(known, func(k string) bool { return levenshtein.ComputeDistance(key, k) <= 2 }); i >= 0 {
			hint = fmt.Sprintf("did you mean %q?", known[i])
		}
		c.refuse("unknown key %q in %s; %s", key, where, hint)
	}
	return fields
}

func (c *checker) adapters(value jsonx.Raw) map[string]Adapter {
	var entries map[string]jsonx.Raw
	c.decode("adapters", value, &entries, "a map from names to {use, config}")
	if len(entries) == 0 {
		return nil
	}
	adapters := make(map[string]Adapter, len(entries))
	for name, entry := range entries {
		where := "adapters." + name
		fields := c.fields(where, entry, "use", "config")
		a := Adapter{Config: fields["config"]}
		if jsonx.Unmarshal(fields["use"], &a.Use) != nil || a.Use == "" {
			c.refuse("%s.use must name an adapter, such as github or http", where)
		}
		c.decode(where+".config", a.Config, new(map[string]jsonx.Raw), "a map")
		c.contained(where, a.Use)
		adapters[name] = a
	}
	return adapters
}

func (c *checker) secrets(value jsonx.Raw) (secrets SecretSources) {
	fields := c.fields("secrets", value, "sources", "dotenv")
	c.decode("secrets.sources", fields["sources"], &secrets.Sources, "a list")
	c.decode("secrets.dotenv", fields["dotenv"], &secrets.Dotenv, "a path")
	for _, source := range secrets.Sources {
		if source != sourceEnv && source != sourceDotenv {
			c.refuse("secrets.sources holds %q; the sources are env and dotenv", source)
		}
	}
	return secrets
}
