// Package remotes keeps the hubs that a person has logged in to, and decides which one a command means.
package remotes

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Default is the name of a remote that was given none.
const Default = "default"

const formatVersion = 2

// Remote is a hub and the token for it.
type Remote struct {
	URL   string `json:"url"`
	Token string `json:"token,omitzero"`
	// AllowHTTP says that the user accepts plain http beyond this machine.
	AllowHTTP bool `json:"allowHttp,omitzero"`
}

// Config is the file of remotes.
type Config struct {
	Version int               `json:"version"`
	Current string            `json:"current,omitzero"`
	Remotes map[string]Remote `json:"remotes"`

	path string
}

// Load reads config.json in home, or in ~/.stepwell if home is empty. A missing file has no remotes.
func Load(home string) (*Config, error) {
	if home == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return nil, fmt.Errorf("%w; set STEPWELL_HOME", err)
		}
		home = filepath.Join(user, ".stepwell")
	}
	c := &Config{path: filepath.Join(home, "config.json")}
	data, err := os.ReadFile(c.path)
	if err == nil {
		err = jsonx.Unmarshal(data, c)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, fmt.Errorf("cannot read the remotes in %s: %w; mend the file, or delete it and log in again", c.path, err)
	}
	if c.Version > formatVersion {
		return nil, fmt.Errorf("%s was written by a newer version; update stepwell", c.path)
	}
	if c.Remotes == nil {
		c.Remotes = map[string]Remote{}
	}
	return c, nil
}

// Path is where the file is.
func (c *Config) Path() string { return c.path }

// Names lists the remotes in order.
func (c *Config) Names() []string { return slices.Sorted(maps.Keys(c.Remotes)) }

// Get returns a remote, or an error that lists the others.
func (c *Config) Get(name string) (Remote, error) {
	r, ok := c.Remotes[name]
	switch {
	case ok:
		return r, nil
	case len(c.Remotes) == 0:
		return r, fmt.Errorf("there is no remote named %q; add one with `stepwell login`", name)
	}
	return r, fmt.Errorf("there is no remote named %q; choose from %s, or add it with `stepwell login`", name, strings.Join(c.Names(), ", "))
}

// Remove forgets a remote. No other becomes current in its place, as commands would then act on a hub that nobody chose.
func (c *Config) Remove(name string) {
	delete(c.Remotes, name)
	if c.Current == name {
		c.Current = ""
	}
}

// CheckName refuses a name that cannot be part of a server's name in a client's configuration.
func CheckName(name string) error {
	if !regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`).MatchString(name) {
		return fmt.Errorf("%.80q cannot name a remote; use up to 64 letters, digits, - and _", name)
	}
	return nil
}

// Save replaces the file in one step. Only its owner can read it.
func (c *Config) Save() error {
	c.Version = formatVersion
	data := jsonx.Must(c)
	if err := data.Indent(jsontext.WithIndent("  ")); err != nil {
		return err
	}
	dir := filepath.Dir(c.path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, ".config-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(append(data, '\n'))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), c.path)
}
