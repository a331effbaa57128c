package daemon

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/access/secrets"
)

func TestWrappedBase64IsKeptOutOfTheLog(t *testing.T) {
	key := strings.Repeat("0f1e2d3c4b", 12)
	for _, columns := range []int{64, 76} {
		for _, fill := range []int{0, 1, 2, 50, 600_000} {
			log := &liveLog{attempt: &attempt{redactor: secrets.NewRedactor(key)}}
			encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("~", fill) + key + "\n"))
			s := log.stream()
			fmt.Fprintf(s, "before\n%s\nafter", regexp.MustCompile(fmt.Sprintf(".{%d}", columns)).ReplaceAllString(encoded, "$0\r\n"))
			s.flush()
			text := strings.Join(log.lines, "")
			if left := len(text) - fill*4/3; left > 40 || !strings.Contains(text, secrets.Redacted) || log.lines[0] != "before" || log.lines[len(log.lines)-1] != "after" {
				t.Errorf("at %d columns after %d bytes: …%s", columns, fill, text[max(0, len(text)-300):])
			}
		}
	}
}

func TestNoPushedCommitHoldsASecret(t *testing.T) {
	const commit = "; git add -A; git commit -qm work; "
	for script, want := range map[string]string{
		"echo clean > new.txt; echo more >> old.txt":            "",
		"echo token=$KEY > .npmrc":                              `".npmrc"`,
		"echo $KEY >> old.txt":                                  `"old.txt"`,
		"mkdir 'a b'; printf '\\0%s' $KEY > 'a b/x.bin'":        `"a b/x.bin"`,
		"echo $KEY > settings.yml" + commit + "rm settings.yml": `"settings.yml"`,
		"touch $KEY": "a file's name",
		"git commit -q --allow-empty -m $KEY; echo clean > another.txt": "a commit's message",
	} {
		dir := t.TempDir()
		env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
		sh := exec.CommandContext(t.Context(), "sh", "-ec",
			"git init -q; git config user.name t; git config user.email t@example.com; echo eu-west-1 > old.txt"+commit+"git rev-parse HEAD; "+script+commit)
		sh.Dir, sh.Env = dir, append(env, "KEY=a-private-wombat")
		start, err := sh.Output()
		if err != nil {
			t.Fatal(script, err)
		}
		w := &worktree{
			attempt: &attempt{Runner: &Runner{env: env}, cwd: dir, redactor: secrets.NewRedactor("a-private-wombat", "eu-west-1")},
			start:   strings.TrimSpace(string(start)),
		}
		if err := w.refuseLeaks(t.Context(), "HEAD"); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", script, err, want)
		}
	}
}
