package simulation

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var planted = flag.Bool("planted", false, "also check that the simulation finds planted bugs, which rebuilds it for each")

// A bug replaces sound with broken in a file under internal/, and must break the invariant.
var bugs = []struct{ name, invariant, file, sound, broken string }{
	{"only the word reject stops a run", goAhead, "core/definition/choice.go", "return slices.Contains(g.GoAheads(), choice)", `return choice != "reject"`},
	{"a write is sent before its gate asks", goAhead, "core/definition/load_gate.go", `b.oneOf("ask", AskBefore, AskAfter)`, `cmp.Or(b.oneOf("ask", AskBefore, AskAfter), AskAfter)`},
	{"a retry keeps a spent approval", onePerformance, "core/engine/inherit.go", "t.Def.Upstream(t.repeated(from, redo, elsewhere)...)", "t.Def.Upstream()"},
	{"a trace is cut before it is redacted", noSecret, "access/secrets/screen.go", `"trace": redact`, `"trace": pass`},
	{"one entry asks about every lost lease", canEnd, "core/engine/turn.go", "turnQuestions = 32", "turnQuestions = 5000"},
	{"an entry overwrites its rival", answered, "storage/journal/journal.go", "tx.Create(store.Item{", "tx.Overwrite(store.Item{"},
	{"every lost attempt is repeated", noRepeat, "core/engine/attempt.go", "st.Claim.Repeatable && ", ""},
	{"a lease does not make a run due", nothingOwing, "core/engine/outlook.go", "return earliest(o.Work, o.Lease)", "return o.Work"},
	{"a wait passes over the events that came before it", noEventLost, "run/topic.go", "e.SentAt.Add(eventLife) >= wait.Since", "e.SentAt >= wait.Since"},
	{"a run gives its place up before its calls have ended", withinLimit, "run/place.go", "case !r.Finished():", "case false:"},
	{"a retry does a list's finished items again", keepsWork, "core/engine/inherit.go", "k.Items = t.keptItems(st.Fan, false)", "k.Items = nil"},
}

// Each bug is planted in a build overlay, so the source is never changed.
func TestPlantedBugsAreFound(t *testing.T) {
	if !*planted {
		t.Skip("needs -planted")
	}
	for _, bug := range bugs {
		t.Run(bug.name, func(t *testing.T) {
			path, err := filepath.Abs("../../internal/" + bug.file)
			if err != nil {
				t.Fatal(err)
			}
			source, err := os.ReadFile(path)
			if err != nil || strings.Count(string(source), bug.sound) != 1 {
				t.Fatalf("%s does not hold %q once: %v", bug.file, bug.sound, err)
			}
			dir := t.TempDir()
			for name, text := range map[string]string{
				"broken.go":    strings.Replace(string(source), bug.sound, bug.broken, 1),
				"overlay.json": fmt.Sprintf(`{"Replace":{%q:%q}}`, path, filepath.Join(dir, "broken.go")),
			} {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			family := "Graphs"
			if slices.Contains([]string{noEventLost, withinLimit, keepsWork}, bug.invariant) {
				family = "Flows"
			}
			out, _ := exec.Command("go", "test", "-vet=off", "-overlay", filepath.Join(dir, "overlay.json"), "-run", family, ".", "-until", bug.invariant).CombinedOutput()
			finding := regexp.MustCompile(`seed \d+: ` + bug.invariant + `.{1,160}`).Find(out)
			if finding == nil {
				t.Fatalf("the simulation did not find it:\n%s", out)
			}
			t.Logf("%s", finding)
		})
	}
}
