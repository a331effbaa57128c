package hookprofiles

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/loopback"
)

// The kinds of profile. The worker does the first two, and runners the rest.
const (
	Webhook       = "webhook"
	StaticPublish = "static-publish"
	GitPush       = "git-push"
	VercelPreview = "vercel-preview"
	CustomScript  = "custom-script"
)

// Config holds the settings of every kind; configKeys says which are whose.
type Config struct {
	URL     string            `json:"url"`
	Method  string            `json:"method"`
	Headers map[string]string `json:"headers"`
	// SecretHeaders' values and SigningSecret are names of secrets.
	SecretHeaders map[string]string `json:"secretHeaders"`
	SigningSecret string            `json:"signingSecret"`

	TargetRoot           string   `json:"targetRoot"`
	URLBase              string   `json:"urlBase"`
	AllowedArtifactRoots []string `json:"allowedArtifactRoots"`

	RepoRoot         string   `json:"repoRoot"`
	Remote           string   `json:"remote"`
	TargetBranch     string   `json:"targetBranch"`
	BranchPrefix     string   `json:"branchPrefix"`
	AllowedRepoRoots []string `json:"allowedRepoRoots"`

	Project string `json:"project"`
	TeamID  string `json:"teamId"`

	Command             string   `json:"command"`
	Argv                []string `json:"argv"`
	Cwd                 string   `json:"cwd"`
	TimeoutSeconds      *int     `json:"timeoutSeconds"`
	AllowedCommandPaths []string `json:"allowedCommandPaths"`
}

// configKeys lists a kind's keys, the required one first.
func configKeys(kind string) []string {
	switch kind {
	case Webhook:
		return []string{"url", "method", "headers", "secretHeaders", "signingSecret"}
	case StaticPublish:
		return []string{"targetRoot", "urlBase", "allowedArtifactRoots"}
	case GitPush:
		return []string{"repoRoot", "remote", "targetBranch", "branchPrefix", "allowedRepoRoots"}
	case VercelPreview:
		return []string{"project", "teamId"}
	case CustomScript:
		return []string{"command", "argv", "cwd", "timeoutSeconds", "allowedCommandPaths", "allowedArtifactRoots"}
	}
	return nil
}

const (
	maxConfigBytes = 16 << 10
	maxParams      = 16
	maxSecrets     = 16
	maxWorkflows   = 64
	maxSeconds     = 3600

	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits = "0123456789"
)

// spelled reports whether text is 1 to most of the characters, and could not be taken for a command's option.
func spelled(text, characters string, most int) bool {
	return text != "" && len(text) <= most && text[0] != '-' && strings.Trim(text, characters) == ""
}

// config returns the settings of a definition that has been checked.
func (d *Definition) config() (c Config) {
	_ = jsonx.Unmarshal(d.Config, &c) // check reports what does not decode.
	return c
}

// secrets lists all that the definition names.
func (d *Definition) secrets() []string {
	c := d.config()
	names := slices.AppendSeq(slices.Clone(d.SecretNames), maps.Values(c.SecretHeaders))
	if c.SigningSecret != "" {
		names = append(names, c.SigningSecret)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

type problems []string

func (p *problems) require(ok bool, format string, args ...any) {
	if !ok {
		*p = append(*p, fmt.Sprintf(format, args...))
	}
}

func (d *Definition) check() []string {
	var p problems
	p.require(spelled(d.Slug, lower+digits+"-", 64), "slug must be 1 to 64 lower-case letters, digits and hyphens, and not start with a hyphen")
	p.require(strings.TrimSpace(d.Name) != "" && utf8.RuneCountInString(d.Name) <= 120, "name must be 1 to 120 characters")
	p.require(configKeys(d.Kind) != nil, "kind must be webhook, static-publish, git-push, vercel-preview or custom-script")
	p.require(len(d.Config) <= maxConfigBytes, "config is over 16 KiB")
	p.require(len(d.Params) <= maxParams, "params has more than %d entries", maxParams)
	p.require(len(d.AllowedCapabilities) <= maxWorkflows && !slices.ContainsFunc(d.AllowedCapabilities, func(id string) bool { return id == "" || len(id) > 200 }),
		"allowedCapabilities must be at most %d workflow slugs", maxWorkflows)
	for i, param := range d.Params[:min(len(d.Params), maxParams)] {
		repeated := slices.ContainsFunc(d.Params[:i], func(other Param) bool { return other.Name == param.Name })
		p.require(spelled(param.Name, lower+upper+digits+"_", 64) && !repeated, "params[%d].name must be its own, and 1 to 64 letters, digits and underscores", i)
	}
	if configKeys(d.Kind) == nil || len(d.Config) > maxConfigBytes {
		return p
	}
	names := d.secrets()
	p.require(len(names) <= maxSecrets && !slices.ContainsFunc(names, func(name string) bool { return !spelled(name, lower+upper+digits+"_", 128) }),
		"secretNames, config.secretHeaders and config.signingSecret must name at most %d secrets, and hold no values", maxSecrets)
	p.config(d.Kind, d.Config)
	return p
}

func (p *problems) config(kind string, raw jsonx.Raw) {
	keys, before := configKeys(kind), len(*p)
	var c Config
	for key, value := range jsonx.Members(raw) {
		p.require(slices.Contains(keys, key), "config.%.40s is not one of %s", key, strings.Join(keys, ", "))
		p.require(jsonx.Unmarshal(jsonx.Set(nil, key, value), &c) == nil, "config.%.40s has the wrong type", key)
	}
	p.require(jsonx.Member(raw, keys[0]) != nil, "config.%s is required", keys[0])
	if len(*p) > before {
		return
	}
	p.paths("allowedArtifactRoots", c.AllowedArtifactRoots...)
	switch kind {
	case Webhook:
		p.webhook(c)
	case StaticPublish:
		p.paths("targetRoot", c.TargetRoot)
		u, err := url.Parse(c.URLBase)
		p.require(c.URLBase == "" || err == nil && u.Host != "" && u.User == nil && (u.Scheme == "https" || u.Scheme == "http"), "config.urlBase must be an http or https URL")
	case GitPush:
		p.gitPush(c)
	case VercelPreview:
		const characters = lower + upper + digits + "._-"
		p.require(spelled(c.Project, characters, 100) && (c.TeamID == "" || spelled(c.TeamID, characters, 100)),
			"config.project and config.teamId must be names or ids: letters, digits, dots, underscores and hyphens")
	case CustomScript:
		p.script(c)
	}
}

func (p *problems) paths(key string, paths ...string) {
	p.require(!slices.ContainsFunc(paths, func(text string) bool {
		return !path.IsAbs(text) || path.Clean(text) == "/" || slices.Contains(strings.Split(text, "/"), "..") || strings.ContainsFunc(text, unicode.IsControl)
	}), `config.%s takes absolute paths below /, without ".."`, key)
}

// within reports whether target is one of roots or under one. No roots allow all.
func within(target string, roots []string) bool {
	return len(roots) == 0 || slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(path.Clean(target)+"/", path.Clean(root)+"/") })
}

func (p *problems) webhook(c Config) {
	u, err := url.Parse(c.URL)
	p.require(err == nil && loopback.OrTLS(u), "config.url must be an https URL without a password (http only for this machine)")
	p.require(c.Method == "" || c.Method == http.MethodPost || c.Method == http.MethodPut, "config.method must be POST or PUT")
	for _, headers := range []map[string]string{c.Headers, c.SecretHeaders} {
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			p.require(len(name) <= 100 && httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(headers[name]), "the header %.40q has a name or a value that HTTP does not allow", name)
		}
	}
	for name := range c.Headers {
		p.require(!strings.EqualFold(name, "Authorization"), "config.headers is stored as plain text; put Authorization in config.secretHeaders")
	}
}

func (p *problems) gitPush(c Config) {
	const characters = lower + upper + digits + "._-"
	p.paths("repoRoot", c.RepoRoot)
	p.paths("allowedRepoRoots", c.AllowedRepoRoots...)
	p.require(within(c.RepoRoot, c.AllowedRepoRoots), "config.repoRoot is outside config.allowedRepoRoots")
	p.require(c.Remote == "" || spelled(c.Remote, characters, 100), "config.remote must be a remote's name")
	p.require(c.TargetBranch != "" || c.BranchPrefix != "", "config needs targetBranch or branchPrefix")
	for _, branch := range []string{c.TargetBranch, c.BranchPrefix} {
		p.require(branch == "" || spelled(branch, characters+"/", 200) && !strings.Contains(branch, ".."), "%.60q cannot be a branch's name", branch)
		short := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(branch), "refs/"), "heads/")
		p.require(short != "main" && short != "master" && short != "head", "a hook never pushes to %s; choose another branch", branch)
	}
}

func (p *problems) script(c Config) {
	p.paths("command", c.Command)
	p.paths("allowedCommandPaths", c.AllowedCommandPaths...)
	p.require(within(c.Command, c.AllowedCommandPaths), "config.command is outside config.allowedCommandPaths")
	if c.Cwd != "" {
		p.paths("cwd", c.Cwd)
	}
	p.require(c.TimeoutSeconds == nil || *c.TimeoutSeconds >= 1 && *c.TimeoutSeconds <= maxSeconds, "config.timeoutSeconds must be from 1 to %d", maxSeconds)
}
