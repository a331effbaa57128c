package internal_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// folders lists the parts of internal from the top down. A package may import
// those of its own folder and of later ones.
var folders = []string{"testkit", "cli", "app", "api", "hub", "runner", "work", "run", "library", "connect", "access", "ops", "storage", "core"}

// apart names what a program or package must not link, however indirectly.
var apart = map[string][]string{
	"../functions/api": {"work/perform", "work/deliveries", "work/worker", "work/traces/otlp", "connect/adapter/builtin", "connect/model/providers", "runner/daemon", "run/metrics/prom"},
	"./runner/daemon":  {"runner/dispatch"},
}

const prefix = "github.com/stepwell/stepwell/internal/"

func goList(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestImportsPointDown(t *testing.T) {
	rank := func(pkg string) int { return slices.Index(folders, strings.Split(pkg, "/")[0]) }
	for line := range strings.Lines(goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")) {
		fields := strings.Fields(line)
		pkg, ok := strings.CutPrefix(fields[0], prefix)
		if ok && rank(pkg) < 0 {
			t.Errorf("%s is in none of the folders", pkg)
		}
		for _, imported := range fields[1:] {
			if imported, ours := strings.CutPrefix(imported, prefix); ok && ours && rank(imported) < rank(pkg) {
				t.Errorf("%s imports %s, which is above it", pkg, imported)
			}
		}
	}
}

func TestProgramsLinkOnlyTheirOwnSide(t *testing.T) {
	for root, banned := range apart {
		linked := strings.Fields(goList(t, "-deps", root))
		for _, pkg := range banned {
			if slices.Contains(linked, prefix+pkg) {
				t.Errorf("%s links %s", root, pkg)
			}
		}
	}
}
