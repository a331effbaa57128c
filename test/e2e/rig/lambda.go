package rig

import (
	"io/fs"
	"os"
	"testing"

	"github.com/stepwell/stepwell/internal/storage/blob/s3"
	"github.com/stepwell/stepwell/internal/testkit/awstest"
)

// LambdaHub is the three built functions under the Lambda emulator, on an emulated stack.
// The test fails at its end if any of them made a call that its role does not allow.
type LambdaHub struct {
	*Client
	cli
	Stack                  *awstest.Stack
	API, Worker, Scheduler *awstest.Function
}

// LambdaOptions change how a LambdaHub runs.
type LambdaOptions struct {
	// Env, as NAME=VALUE, is added to each function's environment.
	Env []string
	// Parameters, as NAME=VALUE, are the template's.
	Parameters []string
	// FreshProcess makes every request a cold start.
	FreshProcess bool
	// NoPump leaves wake-ups on the queue, until the test calls Stack.Pump.
	NoPump bool
}

// Lambda starts a LambdaHub.
func Lambda(t testing.TB, options LambdaOptions) *LambdaHub {
	t.Helper()
	stack := awstest.Start(t, options.Parameters...)
	h := &LambdaHub{
		cli: newCLI(t, stack.Env()), Stack: stack,
		API:       stack.Function(t, "api", options.Env...),
		Worker:    stack.Function(t, "worker", options.Env...),
		Scheduler: stack.Function(t, "scheduler", options.Env...),
	}
	h.Client = Dial(h.API.Gateway(t, options.FreshProcess), Token)
	if !options.NoPump {
		stack.Pump(t, h.Worker)
	}
	return h
}

// Register implements Hub. It also copies the folder to the bucket's files/ prefix.
func (h *LambdaHub) Register(t testing.TB, dir string) {
	t.Helper()
	bucket, folder := s3.New(h.Stack.Config, h.Stack.Bucket), os.DirFS(dir)
	must(t, fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(folder, name)
		if err != nil {
			return err
		}
		return bucket.Put(t.Context(), "files/"+name, content)
	}))
	h.cli.Register(t, dir)
}

// Tick implements Hub: it invokes the scheduler function, and waits for it.
func (h *LambdaHub) Tick(t testing.TB) {
	t.Helper()
	must(t, h.Scheduler.Tick())
}

// Crash implements Hub. After it, the functions' logs are complete.
func (h *LambdaHub) Crash(testing.TB) {
	for _, function := range []*awstest.Function{h.API, h.Worker, h.Scheduler} {
		function.Restart()
	}
}
