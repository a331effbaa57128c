package process

import (
	"context"
	"os/exec"
	"strconv"
	"syscall"
)

// confine makes a cancellation kill cmd's tree of processes. Windows has no signal that asks them to end.
func confine(_ context.Context, cmd *exec.Cmd) (release func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	cmd.Cancel = func() error {
		return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run()
	}
	return func() {}, nil
}
