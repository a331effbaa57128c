package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// maxFileBytes bounds a project file, a workflow, a profile and a context file.
const maxFileBytes = 1 << 20

// Source is a workflow file as read from disk.
type Source struct {
	// File is the path as the user named it, for messages.
	File string
	// Dir is the file's folder. It is absolute and holds no links.
	Dir     string
	Text    []byte
	Project *Project
}

// ReadWorkflow reads the workflow at path, a file or its folder. When within is
// nil, the project is the nearest folder upward that has a project file, inside
// the same repository, or else the workflow's own folder; its Workflows are
// not listed.
func ReadWorkflow(path string, within *Project) (*Source, error) {
	file := path
	if isFolder(path) {
		if file = firstIn(path, workflowFiles); file == "" {
			return nil, fmt.Errorf("%s holds no workflow.yaml; name a workflow file or its folder", path)
		}
	}
	text, err := readFile(file)
	if err != nil {
		return nil, err
	}
	dir, err := realPath(filepath.Dir(file))
	if err != nil {
		return nil, err
	}
	if within == nil {
		if within, _, err = load(nearestRoot(dir)); err != nil {
			return nil, err
		}
	}
	return &Source{File: file, Dir: dir, Text: text, Project: within}, nil
}

// Read returns a file that the workflow names, relative to the workflow's
// folder. It reads only inside the project, or inside that folder for a
// workflow kept elsewhere. An absent file gives fs.ErrNotExist.
func (s *Source) Read(rel string) ([]byte, error) {
	bound := s.Project.Root
	if _, ok := inside(bound, s.Dir); !ok {
		bound = s.Dir
	}
	path, err := filepath.EvalSymlinks(under(s.Dir, rel))
	if err != nil {
		return nil, cause(err)
	}
	name, ok := inside(bound, path)
	if !ok {
		return nil, fmt.Errorf("it is outside the project %s; move it in, or put stepwell.yaml in a folder that holds both", bound)
	}
	// What is read here is stored with the workflow, where every token can see it.
	if base := filepath.Base(name); strings.HasPrefix(base, ".") {
		return nil, fmt.Errorf("%s is a dotfile, which may hold secrets; copy the text that you need to another file", base)
	}
	root, err := os.OpenRoot(bound)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return readSmall(name, root.Stat, root.ReadFile)
}

func inside(dir, path string) (rel string, ok bool) {
	rel, err := filepath.Rel(dir, path)
	return rel, err == nil && filepath.IsLocal(rel)
}

func readFile(path string) ([]byte, error) {
	data, err := readSmall(path, os.Stat, os.ReadFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return data, nil
}

// readSmall looks before it reads, since opening a pipe would wait for ever.
func readSmall(name string, stat func(string) (fs.FileInfo, error), read func(string) ([]byte, error)) ([]byte, error) {
	info, err := stat(name)
	switch {
	case err != nil:
		return nil, cause(err)
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d MiB", info.Size(), maxFileBytes>>20)
	}
	data, err := read(name)
	return data, cause(err)
}
