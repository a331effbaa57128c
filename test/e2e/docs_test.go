package e2e

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/stepwell/stepwell/internal/testkit/awstest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

// The manual's `sh` blocks are run as a reader would run them: a page's blocks in order, in one
// shell, in a scratch folder, with a hub of the page's own. Every command must succeed.
//
//   - A placeholder is a shell variable, which docs_world_test.go gives a real value. An unknown one fails.
//   - https://hub.example.com and http://127.0.0.1:3001 stand for the hub.
//   - Deploying with a TokenSha256 starts a local hub with that digest, and ENDPOINT is its address.
//   - A command that asks is given the answers in typed.
//   - A command that serves is stopped once it has printed a line, and must then exit 0.
//   - The commands in notRun are passed over; the rest of their block still runs, unless it
//     starts containers for them to use.
var (
	notRun = []string{
		"sam", "aws", "infra/smoke.sh", // These need AWS.
		"go test", ".ci/run", // These would run this test.
		"go -C bench",                           // It needs PostgreSQL and a quiet machine.
		"go install", "tar", "infra/release.sh", // The newcomer's tests run these.
	}
	serving  = []string{"stepwell serve", "stepwell worker", "stepwell runner", "stepwell workflow watch"}
	typed    = map[string]string{"stepwell workflow run": starterAnswers, "stepwell login": rig.Token + "\n"}
	programs = []string{"stepwell", "curl", "openssl", "cut", "cat", "mkdir", "date", "jq"}
)

const repository = "../.."

// pages returns the README and the manual, by their paths in the repository.
func pages(t *testing.T) map[string]string {
	return readAll(t, "README.md", "docs/*.md", "docs/*/*.md")
}

func readAll(t *testing.T, patterns ...string) map[string]string {
	root, texts := os.DirFS(repository), map[string]string{}
	for _, pattern := range patterns {
		names, err := fs.Glob(root, pattern)
		must(t, err)
		for _, name := range names {
			text, err := fs.ReadFile(root, name)
			must(t, err)
			texts[name] = string(text)
		}
	}
	return texts
}

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func shellBlocks(page string) []string {
	return matches("(?ms)^ *```(?:sh|bash|shell)\n(.*?)^ *```", page)
}

func startsWithAny(args, commands []string) bool {
	return slices.ContainsFunc(commands, func(command string) bool { return strings.HasPrefix(strings.Join(args, " ")+" ", command+" ") })
}

func TestEveryBlockInTheDocsRuns(t *testing.T) {
	t.Parallel()
	for name, page := range pages(t) {
		if blocks := shellBlocks(page); len(blocks) > 0 {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				newReader(t, name).run(t, blocks)
			})
		}
	}
}

// reader is someone who follows one page.
type reader struct {
	hub         *rig.LocalHub
	binary, dir string
	env         []string
	// deploy replaces the hub with one whose owner's token has a digest.
	deploy func(digest string)
}

func (r *reader) run(t *testing.T, blocks []string) {
	// The limit only turns a hang into a message.
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	shell, err := interp.New(interp.Dir(r.dir), interp.Env(expand.ListEnviron(r.env...)), interp.StdIO(nil, t.Output(), t.Output()),
		interp.Params("-eu", "-o", "pipefail"), interp.ExecHandlers(func(interp.ExecHandlerFunc) interp.ExecHandlerFunc { return r.exec }))
	must(t, err)
	addresses := strings.NewReplacer("https://hub.example.com", r.hub.URL, "http://127.0.0.1:3001", r.hub.URL)
	for _, block := range blocks {
		if strings.HasPrefix(block, "docker ") {
			continue
		}
		script, err := syntax.NewParser().Parse(strings.NewReader(addresses.Replace(block)), "")
		must(t, err)
		for _, statement := range script.Stmts {
			statement.Background = false
			if err := shell.Run(ctx, statement); err != nil {
				t.Fatalf("%v, at line %d of:\n%s", err, statement.Pos().Line(), block)
			}
		}
	}
}

func (r *reader) exec(ctx context.Context, args []string) error {
	if startsWithAny(args, []string{"go run ./cmd/stepwell"}) {
		args = append([]string{"stepwell"}, args[3:]...)
	}
	for i, arg := range args {
		if digest, ok := strings.CutPrefix(arg, "TokenSha256="); ok {
			r.deploy(digest)
		} else if arg == "ENDPOINT" {
			args[i] = r.hub.URL
		}
	}
	if startsWithAny(args, notRun) {
		return nil
	}
	if !slices.Contains(programs, args[0]) {
		return fmt.Errorf("%s is neither in programs nor in notRun", args[0])
	}
	for _, arg := range args {
		if strings.HasPrefix(arg, "http") && !strings.HasPrefix(arg, r.hub.URL) {
			return fmt.Errorf("%s is not the hub's address", arg)
		}
	}
	program, rest := args[0], args[1:]
	switch program {
	case "stepwell":
		program = r.binary
	case "curl":
		rest = append([]string{"--fail", "--silent", "--show-error"}, rest...)
	}
	if startsWithAny(args, []string{"stepwell serve"}) {
		rest = append(slices.Clone(rest), "--port", "0")
	}
	shell := interp.HandlerCtx(ctx)
	cmd := exec.CommandContext(ctx, program, rest...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = shell.Dir, shell.Stdin, shell.Stdout, shell.Stderr
	for name, variable := range shell.Env.Each {
		if variable.Exported {
			cmd.Env = append(cmd.Env, name+"="+variable.String())
		}
	}
	for command, answers := range typed {
		if startsWithAny(args, []string{command}) && shell.Stdin == nil {
			cmd.Stdin = strings.NewReader(answers)
		}
	}
	if startsWithAny(args, serving) {
		return serveBriefly(cmd)
	}
	return cmd.Run()
}

func serveBriefly(cmd *exec.Cmd) error {
	log := cmd.Stderr
	cmd.Stdout = nil
	printed, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	lines := bufio.NewReader(io.TeeReader(printed, log))
	_, silent := lines.ReadString('\n')
	_ = cmd.Process.Signal(syscall.SIGTERM) // One that has already ended fails below.
	_, _ = io.Copy(io.Discard, lines)
	return errors.Join(silent, cmd.Wait())
}

// This covers what is not run: inline code, which leaves out arguments, and blocks that need containers.
func TestEveryCommandAndFlagInTheDocsExists(t *testing.T) {
	t.Parallel()
	binary, helps := awstest.Binary(t, "cmd/stepwell"), map[string]string{}
	help := func(words []string) string {
		key := strings.Join(words, " ")
		if helps[key] == "" {
			cmd := exec.Command(binary, append(slices.Clone(words), "--help")...)
			cmd.Env = []string{"HOME=" + t.TempDir()}
			printed, _ := cmd.CombinedOutput() // A refusal names no flag, and so fails below.
			helps[key] = string(bytes.TrimSpace(printed))
		}
		return helps[key]
	}
	for name, page := range pages(t) {
		for _, code := range append(matches("`stepwell ([^`]+)`", page), matches(`(?m)^stepwell ([^#|'\n]+)`, page)...) {
			var words []string
			for _, word := range strings.Fields(code) {
				// A command that has no subcommands takes words as its arguments.
				if !regexp.MustCompile(`^[a-z][a-z-]*$`).MatchString(word) || !strings.Contains(help(words), " [command]") {
					break
				}
				if help(append(words, word)) == help(words) {
					t.Errorf("%s: `stepwell %s` has no command %s", name, code, word)
					break
				}
				words = append(words, word)
			}
			for _, flag := range matches(`(--[a-z-]+)`, code) {
				if !regexp.MustCompile(`(?m)^ +(-\w, )?` + flag + `\b`).MatchString(help(words)) {
					t.Errorf("%s: `stepwell %s` has no flag %s", name, code, flag)
				}
			}
		}
	}
}
