// Package process runs other programs, so that neither they nor what they start outlive their task.
package process

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// grace is how long a program has to end after it is asked to, and how long
// its children may hold its output open once it has ended.
const grace = 2 * time.Second

// ErrNoGrace, as the cause of a context's end, has the program killed without being asked first.
var ErrNoGrace = errors.New("it could not be left to end by itself")

// Spec is a program to run.
type Spec struct {
	// Argv is passed as it is; no shell reads it. A name without a slash is looked for in our own PATH.
	Argv []string
	Dir  string
	// Env is the whole environment.
	Env   []string
	Stdin []byte
	// Stdout and Stderr may be nil, or the same writer.
	Stdout, Stderr io.Writer
}

// Run runs a program to its end, and then kills what it has left behind. When ctx
// ends first, Run stops them all and returns ctx's error. A failed program gives an *exec.ExitError.
func Run(ctx context.Context, spec Spec) error {
	if len(spec.Argv) == 0 {
		return errors.New("the command is empty")
	}
	cmd := exec.CommandContext(ctx, spec.Argv[0], spec.Argv[1:]...) //nolint:gosec // Running the operator's command is the purpose.
	cmd.Dir, cmd.WaitDelay = spec.Dir, grace
	cmd.Env = append([]string{}, spec.Env...) // Nil would pass on ours.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(spec.Stdin), spec.Stdout, spec.Stderr
	release, err := confine(ctx, cmd)
	if err != nil {
		return err
	}
	defer release()
	switch err := cmd.Run(); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		return err
	}
}

var baseNames = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TZ", "TMPDIR", "TEMP", "TMP",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
	"SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "USERPROFILE", "APPDATA", "LOCALAPPDATA",
}

// BaseEnv returns the part of our environment that any program needs. It holds no credential.
func BaseEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		name = strings.ToUpper(name)
		return !slices.Contains(baseNames, name) && !strings.HasPrefix(name, "LC_")
	})
}

var (
	loaderNames    = []string{"NODE_OPTIONS", "NODE_PATH", "BASH_ENV", "ENV", "PERL5OPT", "PERL5LIB", "RUBYOPT", "RUBYLIB", "JAVA_TOOL_OPTIONS", "OPENSSL_CONF"}
	loaderPrefixes = []string{"LD_", "DYLD_", "PYTHON"}
)

// Reserved reports whether a variable is one of BaseEnv's, or is known to choose what code a program loads.
func Reserved(name string) bool {
	return slices.Contains(baseNames, name) || slices.Contains(loaderNames, name) ||
		slices.ContainsFunc(loaderPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
