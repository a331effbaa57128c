package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit/githubtest"
)

// Copy returns a scratch copy of a folder.
func Copy(t testing.TB, dir string) string {
	t.Helper()
	scratch := t.TempDir()
	must(t, os.CopyFS(scratch, os.DirFS(dir)))
	return scratch
}

// Write puts a file in a folder. name may have slashes.
func Write(t testing.TB, dir, name, content string) {
	t.Helper()
	file := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(file), 0o700))
	must(t, os.WriteFile(file, []byte(content), 0o600))
}

// GitHub is a fake GitHub, and what a hub needs to reach it.
type GitHub struct {
	*githubtest.Server
	// Env gives a hub the token, as NAME=VALUE.
	Env string
}

// NewGitHub starts a GitHub.
func NewGitHub(t testing.TB) GitHub {
	server := githubtest.New(t)
	return GitHub{server, "GITHUB_TOKEN=" + server.Token}
}

// Project returns a scratch copy of a workflow's folder, whose `github` adapter is the fake.
func (g GitHub) Project(t testing.TB, dir string) string {
	t.Helper()
	scratch := Copy(t, dir)
	Write(t, scratch, "stepwell.yaml", fmt.Sprintf(
		`adapters: {github: {use: github, config: {base_url: %q, auth: {token: "${secret:GITHUB_TOKEN}"}}}}`, g.URL))
	return scratch
}

func absolute(t testing.TB, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	must(t, err)
	return path
}
