package clientconfig

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"
)

// Install puts an entry in the client's file, and says whether that changed it. The file is
// replaced in one step and keeps its mode. After an error it is as it was.
func (c Client) Install(e Entry) (changed bool, err error) {
	before, err := os.ReadFile(c.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	after, err := c.edit(string(before), e)
	if err != nil || after == string(before) {
		return false, err
	}
	path, err := behindLinks(c.Path)
	if err != nil {
		return false, err
	}
	err = atomic.WriteFile(path, strings.NewReader(after))
	return err == nil, err
}

// behindLinks returns the file that a path leads to, which need not exist, and makes its folder.
// The caller has read the path, so its links hold no loop.
func behindLinks(path string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return "", err
	}
	target, notLink := os.Readlink(path)
	if notLink != nil {
		return path, nil //nolint:nilerr // What is not a link is the file itself.
	}
	if filepath.IsAbs(target) {
		return behindLinks(target)
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	return behindLinks(filepath.Join(folder, target))
}
