package filesystem

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const maxPathBytes = 4096

// Folder reads inside the project at root. A relative path is tried in dir, the
// workflow's folder, and then in root. Nothing at or under a private path is
// read. With an empty root, every path is refused.
func Folder(root, dir string, private ...string) Files { return folder{root, dir, private} }

type folder struct {
	root, dir string
	private   []string
}

func (f folder) Open(_ context.Context, path string) (io.ReadCloser, int64, error) {
	if f.root == "" {
		return nil, 0, refused(path, "the workflow has no project folder. Register it from its file with `stepwell workflow register`, or start the server with --project")
	}
	if len(path) > maxPathBytes {
		return nil, 0, refused(path, "the path is too long")
	}
	realRoot, err := filepath.EvalSymlinks(f.root)
	if err != nil {
		return nil, 0, unreadable(path, "the workflow's project folder is gone. Register the workflow again")
	}
	name, err := f.find(realRoot, path)
	if err != nil {
		return nil, 0, err
	}
	// os.Root holds even if a link is swapped in after the checks.
	root, err := os.OpenRoot(realRoot)
	if err != nil {
		return nil, 0, systemError(path, err)
	}
	defer root.Close()
	info, err := root.Stat(name)
	if err != nil {
		return nil, 0, systemError(path, err)
	}
	if !info.Mode().IsRegular() {
		return nil, 0, refused(path, "it is not a regular file. Name a file")
	}
	file, err := root.Open(name)
	if err != nil {
		return nil, 0, systemError(path, err)
	}
	return file, info.Size(), nil
}

// find returns the allowed file that path names, relative to realRoot and with
// no links left in it.
func (f folder) find(realRoot, path string) (string, error) {
	for _, candidate := range f.candidates(realRoot, path) {
		// What is not allowed is refused alike whether or not it exists.
		if _, err := f.allowed(realRoot, candidate, path); err != nil {
			return "", err
		}
		target, err := filepath.EvalSymlinks(candidate)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return "", systemError(path, err)
		}
		return f.allowed(realRoot, target, path)
	}
	return "", unreadable(path, "there is no such file. Give a path from the workflow's folder or from the project's")
}

func (f folder) candidates(realRoot, path string) []string {
	if filepath.IsAbs(path) {
		return []string{respell(realRoot, filepath.Clean(path))}
	}
	fromRoot := filepath.Join(realRoot, path)
	fromDir := respell(realRoot, filepath.Join(f.dir, path))
	_, dirRefusal := f.allowed(realRoot, fromDir, path)
	switch {
	case !filepath.IsLocal(path):
		return []string{fromDir}
	case dirRefusal != nil:
		// A workflow kept in a dot-folder can still read the rest of its project.
		return []string{fromRoot}
	}
	return []string{fromDir, fromRoot}
}

// respell moves a path onto realRoot when it reaches the project under another
// name, as /tmp does for /private/tmp.
func respell(realRoot, path string) string {
	if rel, ok := below(realRoot, path); ok {
		return filepath.Join(realRoot, rel)
	}
	return path
}

// allowed checks the absolute path abs, and returns it relative to realRoot.
func (f folder) allowed(realRoot, abs, path string) (string, error) {
	rel, err := filepath.Rel(realRoot, abs)
	if err != nil || !filepath.IsLocal(rel) {
		return "", refused(path, "it leads outside the workflow's project. Put the file inside the project")
	}
	for _, private := range f.private {
		if _, ok := below(private, abs); ok {
			return "", refused(path, "it is in Stepwell's data folder, or holds the project's secrets. Name another file")
		}
	}
	return rel, checkHidden(path, filepath.ToSlash(rel))
}

// below returns what is left of path under dir. It compares folders and not
// their names, which differ by links and, on some systems, by case.
func below(dir, path string) (rel string, ok bool) {
	want, err := os.Stat(dir)
	if err != nil {
		return "", false
	}
	for at := path; ; at = filepath.Dir(at) {
		if info, err := os.Stat(at); err == nil && os.SameFile(info, want) {
			rel, err = filepath.Rel(at, path)
			return rel, err == nil
		}
		if at == filepath.Dir(at) {
			return "", false
		}
	}
}

// systemError gives the system's reason without the server's own paths.
func systemError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return unreadable(path, err.Error())
}
