//go:build unix

package process_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/connect/process"
)

// stubborn starts a grandchild that ignores SIGTERM. The pipe on its output closes only once it is dead.
const stubborn = `(trap '' TERM; echo ready; exec sleep 600) & `

func shell(script string, out io.Writer) process.Spec {
	return process.Spec{Argv: []string{"sh", "-c", script}, Env: process.BaseEnv(), Stdout: out}
}

// outlived fails by hanging if something keeps start's file open after then.
func outlived(t *testing.T, start func(out *os.File), then func()) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	start(w)
	lines := bufio.NewReader(r)
	if line, err := lines.ReadString('\n'); line != "ready\n" {
		t.Fatalf("read %q: %v", line, err)
	}
	then()
	w.Close()
	if rest, err := io.ReadAll(lines); err != nil || len(rest) > 0 {
		t.Errorf("read %q: %v", rest, err)
	}
}

func TestCancellingKillsTheGroup(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	outlived(t, func(out *os.File) { go func() { ended <- process.Run(ctx, shell(stubborn+"wait", out)) }() }, func() {
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("Run returned %v", err)
		}
	})
}

func TestTheGroupDiesWithItsParent(t *testing.T) {
	if os.Getenv("BE_THE_PARENT") != "" {
		t.Fatal(process.Run(t.Context(), shell(stubborn+"wait", os.Stdout)))
	}
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "BE_THE_PARENT=1")
	outlived(t, func(out *os.File) {
		parent.Stdout = out
		if err := parent.Start(); err != nil {
			t.Fatal(err)
		}
	}, func() { t.Log(parent.Process.Kill(), parent.Wait()) })
}

func TestOnlyTheGivenEnvironmentIsPassed(t *testing.T) {
	t.Setenv("STEPWELL_TOKEN", "hidden")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hidden")
	for _, env := range [][]string{nil, process.BaseEnv()} {
		var out strings.Builder
		err := process.Run(t.Context(), process.Spec{Argv: []string{"env"}, Env: env, Stdout: &out})
		if err != nil || strings.Contains(out.String(), "hidden") || strings.Contains(out.String(), "PATH=") != (env != nil) {
			t.Errorf("the environment was %q: %v", out.String(), err)
		}
	}
}
