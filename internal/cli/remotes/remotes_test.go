package remotes

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestResolve(t *testing.T) {
	user := t.TempDir()
	t.Setenv("HOME", user)
	t.Setenv("USERPROFILE", user)
	const a, b, other, plain = "https://a.example", "https://b.example", "https://other.example", "http://plain.example"
	for folder, saved := range map[string]map[string]Remote{
		".stepwell": {"a": {URL: a, Token: "ta"}, "b": {URL: b, Token: "tb"}, "plain": {plain, "tp", true}},
		".runyard":  {"b": {URL: other, Token: "shadowed"}, "old": {URL: other + "/", Token: "told"}},
	} {
		c := Config{Current: "a", Remotes: saved, path: filepath.Join(user, folder, "config.json")}
		if err := c.Save(); err != nil {
			t.Fatal(err)
		}
	}
	c, err := Load("")
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(c.Path()); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file: %v, %v", info, err)
	}
	for title, test := range map[string]struct {
		choice           Choice
		url, token, fail string
	}{
		"current":                       {Choice{}, a, "ta", ""},
		"named":                         {Choice{Name: "b"}, b, "tb", ""},
		"Runyard's":                     {Choice{Name: "old"}, other, "told", ""},
		"unknown":                       {Choice{Name: "c"}, "", "", "choose from a, b, plain"},
		"a name before the environment": {Choice{Name: "b", Env: Remote{URL: other, Token: "te"}}, b, "tb", ""},
		"a named remote's own token":    {Choice{Name: "b", Env: Remote{Token: "te"}}, b, "tb", ""},
		"also at the same address":      {Choice{Name: "b", Env: Remote{URL: b, Token: "te"}}, b, "tb", ""},
		"unknown, with an environment":  {Choice{Name: "c", Env: Remote{URL: other}}, "", "", "choose from"},
		"a saved token stays home":      {Choice{Env: Remote{URL: other}}, other, "", ""},
		"so does the environment's":     {Choice{Flags: Remote{URL: other}, Env: Remote{URL: b, Token: "te"}}, other, "", ""},
		"a token without an address":    {Choice{Env: Remote{Token: "te"}}, a, "te", ""},
		"another spelling":              {Choice{Flags: Remote{URL: "https://A.example/mcp/"}}, a, "ta", ""},
		"loopback":                      {Choice{Flags: Remote{URL: "http://[::1]:3001"}}, "http://[::1]:3001", "", ""},
		"plain http":                    {Choice{Flags: Remote{URL: plain}}, "", "", "--allow-http"},
		"plain http that was agreed to": {Choice{Name: "plain"}, plain, "tp", ""},
		"a password":                    {Choice{Flags: Remote{URL: "https://u:p@a.example"}}, "", "", "no user"},
	} {
		_, r, err := c.Resolve(test.choice)
		if test.fail != "" && (err == nil || !strings.Contains(err.Error(), test.fail)) ||
			test.fail == "" && (err != nil || r.URL != test.url || r.Token != test.token) {
			t.Errorf("%s: got %+v, %v", title, r, err)
		}
	}
}

func TestATokenWithNoHubDoesNotMeanTheStore(t *testing.T) {
	if _, _, err := new(Config).Resolve(Choice{Env: Remote{Token: "te"}}); err == nil || !strings.Contains(err.Error(), "STEPWELL_HUB_URL") {
		t.Errorf("got %v", err)
	}
}
