package internal_test

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

// layers lists the packages under internal from the top down. A package may
// import those on later lines, and its own subpackages. One on no line fails the
// test, so that each new package is given its place.
var layers = [][]string{
	// Wiring.
	{"cli"},
	{"app", "backup"},
	// Drivers.
	{"lambdahttp", "console", "restapi", "mcpapi", "doctor", "worker", "runner"},
	{"gateway", "scheduler", "hubclient", "remotes"},
	// Nouns.
	{"copilot", "fixture", "updates"},
	{"observe", "retention"},
	{"boards", "inbound", "deliveries", "answers"},
	{"runners"},
	{"schedules", "drafts", "hooks", "notices", "catalog", "usage", "effects", "steps", "alerts/failures", "alerts/undelivered"},
	{"approvals", "launch", "awaited"},
	{"runs"},
	{"workflows"},
	{"artifacts", "grant"},
	{"secrets", "oauth"},
	{"tokens", "audit", "alerts"},
	// Shared.
	{"handler", "model"},
	{"ops", "journal", "clientconfig", "adapter", "project", "process", "ratelimit"},
	// Storage.
	{"store", "queue"},
	{"blob"},
	// Core.
	{"engine"},
	{"workflow"},
	{"fault"},
	{"jsonx", "loopback", "memory", "stamp"},
}

// place returns the entry that covers a package, and its line.
func place(pkg string) (entry string, line int) {
	for entry = pkg; entry != "."; entry = path.Dir(entry) {
		if line = slices.IndexFunc(layers, func(names []string) bool { return slices.Contains(names, entry) }); line >= 0 {
			break
		}
	}
	return entry, line
}

func TestImportsPointDown(t *testing.T) {
	const prefix = "github.com/stepwell/stepwell/internal/"
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		pkg, ok := strings.CutPrefix(fields[0], prefix)
		if !ok || strings.HasSuffix(pkg, "test") { // Test support may wire together whatever it needs.
			continue
		}
		own, height := place(pkg)
		if height < 0 {
			t.Errorf("%s has no place among the layers", pkg)
			continue
		}
		for _, imported := range fields[1:] {
			if imported, ok := strings.CutPrefix(imported, prefix); ok {
				if other, line := place(imported); other != own && line <= height {
					t.Errorf("%s imports %s, which is not below it", pkg, imported)
				}
			}
		}
	}
}
