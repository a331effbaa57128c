package project

import (
	"errors"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/loopback"
)

// Handler says where a handler's code is. Exactly one of URL, Lambda, Command and Use is set.
type Handler struct {
	// URL is sent requests that are signed with Secret.
	URL    string `json:"url,omitzero"`
	Secret string `json:"secret,omitzero"`
	// Lambda is a function's name or ARN.
	Lambda  string   `json:"lambda,omitzero"`
	Command []string `json:"command,omitempty"`
	// Use is a module's factory, as FILE or FILE#EXPORT, which is given Config.
	Use    string    `json:"use,omitzero"`
	Config jsonx.Raw `json:"config,omitzero"`
}

// Local reports whether the handler is a program on the server's machine.
func (h Handler) Local() bool { return h.URL == "" && h.Lambda == "" }

// Module splits a `use` into a file and an export. It reports false for the name of a built-in adapter.
func Module(use string) (file, export string, ok bool) {
	file, export, _ = strings.Cut(use, "#")
	return file, export, strings.Contains(file, "/") || slices.Contains([]string{".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"}, path.Ext(file))
}

// HandlerURL reads a handler's address. Its requests hold secrets, so they leave this machine only under TLS.
func HandlerURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err == nil && u.Hostname() != "" && (u.Scheme == "https" || u.Scheme == "http" && loopback.Host(strings.ToLower(u.Hostname()))) {
		return u, nil
	}
	return nil, errors.New("url must start with https://, or with http:// for a loopback address")
}

func (c *checker) handlers(value jsonx.Raw) map[string]Handler {
	var entries map[string]jsonx.Raw
	c.decode("handlers", value, &entries, "a map from names to {url, secret}, {lambda}, {command} or {use, config}")
	if len(entries) == 0 {
		return nil
	}
	handlers := make(map[string]Handler, len(entries))
	for name, entry := range entries {
		handlers[name] = c.handler("handlers."+name, entry)
	}
	return handlers
}

func (c *checker) handler(where string, entry jsonx.Raw) (h Handler) {
	before := len(c.problems)
	fields := c.fields(where, entry, "url", "secret", "lambda", "command", "use", "config")
	h.Config = fields["config"]
	c.decode(where+".url", fields["url"], &h.URL, "an address")
	c.decode(where+".secret", fields["secret"], &h.Secret, "text")
	c.decode(where+".lambda", fields["lambda"], &h.Lambda, "a function's name or ARN")
	c.decode(where+".command", fields["command"], &h.Command, "a list of text, the program and then its arguments; no shell reads it")
	c.decode(where+".use", fields["use"], &h.Use, "a module's path")
	c.decode(where+".config", h.Config, new(map[string]jsonx.Raw), "a map")
	if len(c.problems) > before {
		return h
	}
	refers := func(text string) bool { return strings.Contains(text, referenceStart) }
	program := strings.Join(h.Command, "")
	_, _, isModule := Module(h.Use)
	switch places := slices.DeleteFunc([]string{h.URL, h.Lambda, program, h.Use}, func(s string) bool { return s == "" }); {
	case len(places) != 1:
		c.refuse("%s needs exactly one of url, lambda, command and use", where)
	case h.URL != "" && !refers(h.Secret):
		c.refuse("%s needs a secret to sign its requests with, written as ${secret:NAME}", where)
	case h.URL == "" && h.Secret != "":
		c.refuse("%s.secret goes only with url; list a handler's own secrets under the workflow's secrets", where)
	case h.Use == "" && h.Config != nil:
		c.refuse("%s.config goes only with use; put it on the step", where)
	case refers(h.Lambda + program + h.Use):
		c.refuse("%s may refer to secrets only in url, secret and config; list others under the workflow's secrets", where)
	case h.Use != "" && !isModule:
		c.refuse("%s.use must name a module, such as ./handlers.js#makeHandler", where)
	case h.URL != "" && !refers(h.URL):
		if _, err := HandlerURL(h.URL); err != nil {
			c.refuse("%s.%v", where, err)
		}
	}
	c.contained(where, h.Use)
	return h
}

// contained refuses a `use` that names a module outside the project.
func (c *checker) contained(where, use string) {
	if file, _, ok := Module(use); ok && !filepath.IsLocal(file) {
		c.refuse("%s.use must be a path inside the project, from the project file's folder", where)
	}
}
