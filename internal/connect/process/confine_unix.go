//go:build unix

package process

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
)

// watch kills its process group when its input closes, which the kernel sees to
// however we die. Linux's parent-death signal would reach only our own child.
const watch = `trap '' TERM; read -r line; kill -s KILL 0`

// confine puts cmd in a new process group, which release kills. A watcher leads
// the group, so its id cannot pass to another process before then.
func confine(ctx context.Context, cmd *exec.Cmd) (release func(), err error) {
	watcher := exec.Command("/bin/sh", "-c", watch) //nolint:noctx // It has to outlast the context.
	watcher.Env, watcher.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watcher.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := watcher.Start(); err != nil {
		return nil, fmt.Errorf("cannot start a process group: %w", err)
	}
	group := watcher.Process.Pid
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	cmd.Cancel = func() error {
		if errors.Is(context.Cause(ctx), ErrNoGrace) {
			return syscall.Kill(-group, syscall.SIGKILL)
		}
		return syscall.Kill(-group, syscall.SIGTERM)
	}
	return func() {
		// Each of these fails only because the group is dead.
		_ = syscall.Kill(-group, syscall.SIGKILL)
		_ = lifeline.Close()
		_ = watcher.Wait()
	}, nil
}
