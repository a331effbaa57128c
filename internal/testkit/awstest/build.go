package awstest

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// builds maps a name to the function that builds it once per test binary.
var builds sync.Map

func buildOnce(t testing.TB, name string, build func() (string, error)) string {
	t.Helper()
	once, _ := builds.LoadOrStore(name, sync.OnceValues(build))
	binary, err := once.(func() (string, error))()
	check(t, err)
	return binary
}

// emulatorBinary is aws-lambda-rie, in Go's build cache.
func emulatorBinary(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(root(t), "tools", "rie")
	return buildOnce(t, dir, func() (string, error) { return goCommand(dir, "tool", "-n", "aws-lambda-rie") })
}

// Binary builds a main package, named from the repository's root, for this machine, and returns
// its path in the ignored dist folder.
func Binary(t testing.TB, pkg string) string {
	t.Helper()
	dir := root(t)
	return buildOnce(t, pkg, func() (string, error) {
		// `go test` reuses a result until something that the test opened changes, and it
		// cannot see what a child compiler reads.
		for _, sources := range []string{pkg, "internal"} {
			err := filepath.WalkDir(filepath.Join(dir, sources), func(_ string, _ fs.DirEntry, err error) error { return err })
			if err != nil {
				return "", err
			}
		}
		// Other packages' tests may be running this binary, so it is replaced by a rename.
		binary := filepath.Join(dir, "dist", "awstest", filepath.Base(pkg))
		fresh := fmt.Sprintf("%s.%d", binary, os.Getpid())
		if _, err := goCommand(dir, "build", "-tags=lambda.norpc", "-ldflags=-s -w", "-buildvcs=false", "-o", fresh, "./"+pkg); err != nil {
			return "", err
		}
		return binary, os.Rename(fresh, binary)
	})
}

func goCommand(dir string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(bytes.TrimSpace(out)), nil
}
