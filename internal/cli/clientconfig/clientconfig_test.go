package clientconfig

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var entry = Entry{Name: "stepwell", Command: "/bin/s", Args: []string{"mcp", "--local"}, Home: "/data"}

// client returns a client whose file holds text.
func client(t testing.TB, name, text string) Client {
	t.Helper()
	dir := t.TempDir()
	c, err := Named(Clients(Folders{dir, dir, dir}, false), name)
	must(t, err)
	must(t, os.MkdirAll(filepath.Dir(c.Path), 0o700))
	must(t, os.WriteFile(c.Path, []byte(text), 0o600))
	return c
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	must(t, err)
	if string(got) != want {
		t.Errorf("the file holds\n%s\nwant\n%s", got, want)
	}
}

// In a config, «…» is what an install adds and ‹…› what it removes.
var edits = []struct{ name, client, config string }{
	{"comments and trailing commas", "cursor", `// mine
{
	"zeta": 1.0,
	"mcpServers": {
		/* keep */ "other": {"args": []}, // this too«
		"stepwell": {
			"command": "/bin/s",
			"args": ["mcp", "--local"]
		},»
	},
	"alpha": "\ud800",
}
// the end`},
	{"a comment after the last member", "gemini", `{
    "theme": "dark"«,» // why«
    "mcpServers": {
        "stepwell": {
            "command": "/bin/s",
            "args": ["mcp", "--local"]
        }
    }»
}
`},
	{"one line", "cursor", `{"mcpServers":{"other":{"args":[]}«, "stepwell": {"command": "/bin/s", "args": ["mcp", "--local"]}»}}`},
	{"only a comment", "vscode", `// later
«{
  "servers": {
    "stepwell": {
      "type": "stdio",
      "command": "/bin/s",
      "args": ["mcp", "--local"]
    }
  }
}
»`},
	{"an older entry with a person's keys", "cursor", `{
  "mcpServers": {"stepwell": {
    "args": [ "mcp", /* same */ "--local" ], "timeout": 5,
    "command": ‹"old"›«"/bin/s"», // moved
    "env": {"A": "b", "STEPWELL_HOME": ‹"/old"›«"/data"»}
  }}
}
`},
	{"TOML with comments", "codex", `# mine
model = 'o3' # why
note = """
[mcp_servers.stepwell]
"""

[mcp_servers.other]
args = []
«
[mcp_servers.stepwell]
command = "/bin/s"
args = ["mcp", "--local"]
»`},
	{"an older TOML table", "codex", `[mcp_servers."stepwell"] # ours
  command   = ‹'old'›«"/bin/s"» # moved
  startup_timeout_sec = 20 # slow«
  args = ["mcp", "--local"]»

# about the environment
[mcp_servers.stepwell.env]
STEPWELL_HOME = ‹"/old"›«"/data"»
[[profiles]]
args = 1
`},
	{"a TOML list on several lines", "codex", `[mcp_servers]
stepwell.args = ‹[
  "old",
]›«["mcp", "--local"]
stepwell.command = "/bin/s"»
`},
	{"inline TOML tables", "codex", `mcp_servers = { other = { args = [] }«, stepwell.command = "/bin/s", stepwell.args = ["mcp", "--local"]» } # all
`},
}

// version keeps the text between one pair of marks, and drops that between the other.
func version(config, keep, drop string) string {
	opening, closing, _ := strings.Cut(drop, " ")
	for {
		head, rest, found := strings.Cut(config, opening)
		if !found {
			opening, closing, _ = strings.Cut(keep, " ")
			return strings.NewReplacer(opening, "", closing, "").Replace(config)
		}
		_, tail, _ := strings.Cut(rest, closing)
		config = head + tail
	}
}

func TestOnlyOurEntryChangesAndASecondInstallChangesNothing(t *testing.T) {
	for _, edit := range edits {
		for form, config := range map[string]string{"plain": edit.config, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(edit.config, "\n", "\r\n")} {
			t.Run(edit.name+"/"+form, func(t *testing.T) {
				c := client(t, edit.client, version(config, "‹ ›", "« »"))
				for _, want := range []bool{true, false} {
					if changed, err := c.Install(entry); err != nil || changed != want {
						t.Fatalf("changed is %v, want %v: %v", changed, want, err)
					}
					holds(t, c.Path, version(config, "« »", "‹ ›"))
				}
			})
		}
	}
}

func TestAConfigThatDoesNotParseIsUntouched(t *testing.T) {
	for _, bad := range []struct{ client, config, cause string }{
		{"cursor", "{\n\"a\": 1\n\"b\": 2}", "not JSON: line 3"},
		{"cursor", `{"mcpServers": `, "not JSON"},
		{"cursor", `[]`, "its value is not an object"},
		{"cursor", `{"mcpServers": []}`, "mcpServers is not an object"},
		{"cursor", `{"mcpServers": {"stepwell": {"url": "http://127.0.0.1"}}}`, "by URL"},
		{"codex", "a = 1\n[b\n", "not TOML: line 2"},
		{"codex", "mcp_servers = 1\n", "no place for mcp_servers.stepwell.command"},
	} {
		c := client(t, bad.client, bad.config)
		if _, err := c.Install(entry); err == nil || !strings.Contains(err.Error(), bad.cause) {
			t.Errorf("%s gave %v, want %q", bad.config, err, bad.cause)
		}
		holds(t, c.Path, bad.config)
	}
}

func TestTheWriteIsAtomicAndKeepsTheMode(t *testing.T) {
	c := client(t, "cursor", "{}")
	must(t, os.Chmod(c.Path, 0o640))
	reader, err := os.Open(c.Path)
	must(t, err)
	defer reader.Close()
	_, err = c.Install(entry)
	must(t, err)

	if seen, _ := io.ReadAll(reader); string(seen) != "{}" {
		t.Errorf("a reader that had the file open saw %q", seen)
	}
	info, err := os.Stat(c.Path)
	must(t, err)
	if files, _ := os.ReadDir(filepath.Dir(c.Path)); len(files) != 1 || info.Mode() != 0o640 {
		t.Errorf("the mode is %v, and the folder holds %v", info.Mode(), files)
	}
}

func TestALinkStaysALink(t *testing.T) {
	c := client(t, "codex", "")
	must(t, os.Remove(c.Path))
	must(t, os.Symlink("../dotfiles/codex.toml", c.Path))
	// The first install finds nothing behind the link, and the second a file.
	for _, command := range []string{"/bin/s", `C:\Program Files\"s".exe`} {
		e := Entry{Name: "stepwell-a.b", Command: command, Home: "/data", PinHome: true}
		_, err := c.Install(e)
		must(t, err)
		target, err := os.Readlink(c.Path)
		must(t, err)
		want, err := c.Snippet(e)
		must(t, err)
		holds(t, filepath.Join(filepath.Dir(c.Path), target), want)
	}
}

func FuzzEdit(f *testing.F) {
	for _, edit := range edits {
		f.Add(version(edit.config, "‹ ›", "« »"))
	}
	f.Fuzz(func(t *testing.T, config string) {
		for _, c := range Clients(Folders{}, false)[1:3] {
			if once, err := c.edit(config, entry); err == nil {
				if twice, err := c.edit(once, entry); twice != once {
					t.Errorf("%q became %q: %v", once, twice, err)
				}
			}
		}
	})
}
