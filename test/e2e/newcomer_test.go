package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/testkit/awstest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

// starterAnswers are what a person types when the starter workflow asks.
const starterAnswers = "Exports are streamed\nLarge exports no longer time out.\nlow\napprove\n"

// newcomer has an empty home, and only the README to go by.
type newcomer struct {
	home   string
	env    []string
	blocks []string
}

func newNewcomer(t *testing.T, bin string) newcomer {
	home := t.TempDir()
	path := strings.Join([]string{bin, "/usr/bin", "/bin"}, ":")
	return newcomer{home, []string{"HOME=" + home, "PATH=" + path, "AWS_EC2_METADATA_DISABLED=true"}, shellBlocks(pages(t)["README.md"])}
}

// block returns the README's first block that holds a command.
func (n newcomer) block(t *testing.T, command string) string {
	t.Helper()
	i := slices.IndexFunc(n.blocks, func(block string) bool { return strings.Contains(block, command) })
	if i < 0 {
		t.Fatalf("the README has no block with %q", command)
	}
	return n.blocks[i]
}

func bash(t *testing.T, dir string, env []string, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-euc", script)
	cmd.Dir, cmd.Env, cmd.Stdin = dir, env, strings.NewReader(starterAnswers)
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%v\n%s", script, err, printed)
	}
	return string(printed)
}

// finish follows the README after an install, and then plays the client that it connected.
func (n newcomer) finish(t *testing.T, install, inSameShell string) {
	steps := n.block(t, "stepwell mcp install")
	if commands := strings.Count(install+steps, "\n") + strings.Count(install+steps, "&&"); commands > 5 {
		t.Errorf("it takes %d commands:\n%s%s", commands, install, steps)
	}
	contains(t, bash(t, n.home, n.env, inSameShell+steps), "completed")
	// This client shows no forms, and has nobody to run a command.
	bash(t, n.home, n.env, inSameShell+"stepwell mcp install --relay-gates")

	config, err := os.ReadFile(filepath.Join(n.home, ".mcp.json"))
	must(t, err)
	client := rig.StdioFrom(t, gjson.GetBytes(config, "mcpServers.stepwell"), "HOME="+n.home)
	expect(t, client.Call(t, "list_runs", nil), "runs.#", "1")
	rig.Agent{Hub: client}.Complete(t, "hello", `{"change":"Faster imports"}`)
}

func TestANewcomerWithTheBinaryFinishesARun(t *testing.T) {
	t.Parallel()
	newNewcomer(t, filepath.Dir(awstest.Binary(t, "cmd/stepwell"))).finish(t, "", "")
}

func needsReleaseCheck(t *testing.T) {
	if os.Getenv("STEPWELL_TEST_RELEASE") == "" {
		t.Skip("it compiles everything again; `.ci/run newcomer` runs it")
	}
}

func TestANewcomerWithAReleaseArchiveFinishesARun(t *testing.T) {
	needsReleaseCheck(t)
	n := newNewcomer(t, t.TempDir())
	bash(t, repository, append(os.Environ(), "STEPWELL_DIST="+n.home), "infra/release.sh 1.2.3 "+runtime.GOOS+"/"+runtime.GOARCH)
	unpack := n.block(t, "tar -x")
	n.finish(t, unpack, unpack)
	contains(t, bash(t, n.home, n.env, "shasum -a 256 -c SHA256SUMS; cd stepwell; ./stepwell --version; ls . docs/learn; ./stepwell workflow validate examples/*/"),
		"OK", "1.2.3", "README.md", "getting-started.md")
}

func TestANewcomerWithACloneFinishesARun(t *testing.T) {
	needsReleaseCheck(t)
	clone, bin := t.TempDir(), t.TempDir()
	n := newNewcomer(t, bin)
	bash(t, repository, append(os.Environ(), "CLONE="+clone), `git clone --quiet "file://$PWD" "$CLONE"`)
	install := n.block(t, "go install")
	bash(t, clone, append(os.Environ(), "GOBIN="+bin), install)
	must(t, os.RemoveAll(clone))
	n.finish(t, "git clone\n"+install, "")
}
