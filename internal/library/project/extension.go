package project

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stepwell/stepwell/internal/core/digest"
)

// Extension is a workflow's JavaScript module, as it was when the workflow was read.
type Extension struct {
	// Path is absolute and holds no links.
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// Extension finds a module that the workflow names, inside its project or else
// the package or repository around it. An absent file gives fs.ErrNotExist.
func (s *Source) Extension(rel string) (Extension, error) {
	path, err := filepath.EvalSymlinks(under(s.Dir, rel))
	if err != nil {
		return Extension{}, cause(err)
	}
	_, inProject := inside(s.Project.Root, path)
	if _, inPackage := inside(packageRoot(s.Dir), path); !inProject && !inPackage {
		return Extension{}, errors.New("it is outside the workflow's project, package and repository; move it in")
	}
	sum, err := HashFile(path)
	return Extension{path, sum}, err
}

// packageRoot returns the nearest folder upward that holds a Node package or a repository, or else dir.
func packageRoot(dir string) string {
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if firstIn(at, []string{"package.json", ".git"}) != "" && !worldWritable(at) {
			return at
		}
	}
	return dir
}

// Verify returns an error unless the file is as it was.
func (e Extension) Verify() error {
	sum, err := HashFile(e.Path)
	if err != nil {
		return fmt.Errorf("cannot read the extension %s: %w; register the workflow again on this machine", e.Path, err)
	}
	if sum != e.SHA256 {
		return fmt.Errorf("the extension %s has changed since the run's workflow was registered; "+
			"restore it and call advance_run, or register the workflow again and start a new run", e.Path)
	}
	return nil
}

// HashFile returns a regular file's SHA-256 in hex.
func HashFile(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	file, err := os.Open(path) //nolint:gosec // Only the operator's files and flags name it.
	if err != nil {
		return "", cause(err)
	}
	defer file.Close()
	sum, _, err := digest.Read(file)
	return sum, cause(err)
}
