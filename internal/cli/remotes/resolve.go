package remotes

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/stepwell/stepwell/internal/core/loopback"
)

// Choice is what the user has said about the hub.
type Choice struct {
	// Flags and Env are the address and token on the command line and in the environment.
	Flags, Env Remote
	// Name is the remote that was asked for, or empty for the current one.
	Name string
}

// Resolve picks the hub: by the address in the flags, the named remote, the environment, then the current remote.
// r.URL is empty when there is none, and name is empty unless the token is a saved remote's.
//
// A token goes only to the address that it came with. One that came with none goes to the hub that resolves,
// unless that is a named remote with its own.
func (c *Config) Resolve(choice Choice) (name string, r Remote, err error) {
	var saved Remote
	if name = cmp.Or(choice.Name, c.Current); name != "" {
		// A current remote that has gone matters only if nothing else names a hub.
		if saved, err = c.find(name, choice.Name != ""); err != nil && (choice.Name != "" || cmp.Or(choice.Flags.URL, choice.Env.URL) == "") {
			return "", r, err
		}
	}
	address := cmp.Or(choice.Flags.URL, choice.Env.URL, saved.URL)
	if choice.Name != "" {
		address = cmp.Or(choice.Flags.URL, saved.URL)
	}
	if address == "" {
		if choice.Flags.Token != "" {
			return "", r, errors.New("--token needs a hub; name one with --url")
		}
		if choice.Env.Token != "" {
			return "", r, errors.New("a hub's token is set in the environment, but no address; set STEPWELL_HUB_URL, or pass --local to use the store")
		}
		return "", r, nil
	}
	if r.URL, err = Normalize(address); err != nil {
		return "", r, err
	}
	r.Token, r.AllowHTTP = choice.Flags.Token, choice.Flags.AllowHTTP || choice.Env.AllowHTTP
	hasOwn := choice.Name != "" && saved.Token != "" && saved.At(r.URL)
	if r.Token == "" && !hasOwn && (choice.Env.URL == "" || choice.Env.At(r.URL)) {
		r.Token = choice.Env.Token
	}
	if r.Token != "" || !saved.At(r.URL) {
		name = ""
	}
	if saved.At(r.URL) {
		r.Token, r.AllowHTTP = cmp.Or(r.Token, saved.Token), r.AllowHTTP || saved.AllowHTTP
	}
	return name, r, r.CheckTransport()
}

// find falls back on Runyard's file for a name that the user gave.
func (c *Config) find(name string, given bool) (Remote, error) {
	r, missing := c.Get(name)
	user, err := os.UserHomeDir()
	if missing == nil || !given || err != nil {
		return r, missing
	}
	runyard, err := Load(filepath.Join(user, ".runyard"))
	if err != nil {
		return r, errors.Join(missing, err)
	}
	if r, ok := runyard.Remotes[name]; ok {
		return r, nil
	}
	return r, missing
}

// At reports whether the remote is the hub at a normalized address.
func (r Remote) At(address string) bool {
	own, err := Normalize(r.URL)
	return err == nil && own == address
}

// Normalize returns a hub's base address. It also takes the address of its MCP endpoint.
func Normalize(address string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || strings.ContainsAny(address, "?#") {
		// The address is left out, since it may hold a password.
		return "", errors.New("the hub's address must be an http or https URL with no user or query, such as https://hub.example.com")
	}
	return u.Scheme + "://" + strings.ToLower(u.Host) + strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), "/mcp"), nil
}

// CheckTransport refuses plain http beyond this machine, unless it is allowed.
func (r Remote) CheckTransport() error {
	u, err := url.Parse(r.URL)
	if err != nil {
		return err
	}
	if u.Scheme == "https" || r.AllowHTTP || loopback.Host(u.Hostname()) {
		return nil
	}
	return fmt.Errorf("%s is plain http, so others on the network could read the token; use https, or pass --allow-http", r.URL)
}
