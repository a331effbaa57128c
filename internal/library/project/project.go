// Package project reads what a user keeps on disk: a project file, the
// workflows that it lists, the files that those refer to, and local secrets.
package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// In order of preference.
var (
	projectFiles  = []string{"stepwell.yaml", "realm.yaml"}
	workflowFiles = []string{"workflow.yaml", "workflow.yml"}
)

// Project is a folder and what its project file says.
type Project struct {
	// Root is absolute and holds no links.
	Root     string
	Settings Settings
	// Workflows are the absolute paths of the files that `workflows` lists.
	Workflows []string
}

// Open reads the project in dir. A folder with no project file is a project
// with empty settings.
func Open(dir string) (*Project, error) {
	root, err := realPath(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open the project folder %s: %w", dir, cause(err))
	}
	if !isFolder(root) {
		return nil, fmt.Errorf("the project %s is a file; name the folder that holds it", dir)
	}
	p, entries, err := load(root)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		found, err := findWorkflows(under(root, entry))
		if err != nil {
			return nil, fmt.Errorf("%s: workflows entry %q: %w", firstIn(root, projectFiles), entry, cause(err))
		}
		for _, file := range found {
			if !slices.Contains(p.Workflows, file) {
				p.Workflows = append(p.Workflows, file)
			}
		}
	}
	return p, nil
}

// load reads root's settings, and its `workflows` entries as written.
func load(root string) (p *Project, entries []string, err error) {
	p = &Project{Root: root}
	file := firstIn(root, projectFiles)
	if file == "" {
		return p, nil, nil
	}
	text, err := readFile(file)
	if err != nil {
		return nil, nil, err
	}
	p.Settings, entries, err = parse(file, text)
	return p, entries, err
}

// findWorkflows lists the workflow files at path: a file, a workflow's folder,
// or a folder of either.
func findWorkflows(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	if file := firstIn(path, workflowFiles); file != "" {
		return []string{file}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var found []string
	for _, entry := range entries {
		name := entry.Name()
		child := filepath.Join(path, name)
		switch {
		case strings.HasPrefix(name, "."), slices.Contains(projectFiles, name):
		case isFolder(child):
			if file := firstIn(child, workflowFiles); file != "" {
				found = append(found, file)
			}
		case filepath.Ext(name) == ".yaml", filepath.Ext(name) == ".yml":
			found = append(found, child)
		}
	}
	if len(found) == 0 {
		return nil, errors.New("it holds no workflow; expected workflow.yaml, folders that have one, or *.yaml files")
	}
	return found, nil
}

// nearestRoot returns the root of the project around a workflow's folder.
func nearestRoot(dir string) string {
	for at := dir; ; at = filepath.Dir(at) {
		// Anyone could plant a project file in a shared folder, and with it
		// choose where secrets are sent.
		if firstIn(at, projectFiles) != "" && (at == dir || !worldWritable(at)) {
			return at
		}
		if firstIn(at, []string{".git"}) != "" || at == filepath.Dir(at) {
			return dir
		}
	}
}

// firstIn returns the path of the first of names that dir holds, or "".
func firstIn(dir string, names []string) string {
	for _, name := range names {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			return path
		}
	}
	return ""
}

func worldWritable(dir string) bool {
	info, err := os.Stat(dir)
	return err != nil || info.Mode().Perm()&0o002 != 0
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// under resolves a path from a user's file against dir.
func under(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func realPath(path string) (string, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}

// cause drops the system call and the path, which our messages name better.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
