// Package rig runs the built product for end-to-end tests, on loopback.
//
// A Hub is the product run in one of three ways: Stdio, Serve and Lambda. An Agent drives a
// run on any of them, knowing nothing but what the replies tell it.
package rig

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/testkit/awstest"
)

// Token is every Hub's owner's token.
const Token = awstest.Token

// Hub is a running product. It stops when the test ends. Its calls are the owner's; Client
// describes them.
type Hub interface {
	Caller
	Call(t testing.TB, tool string, args any) gjson.Result
	RPC(t testing.TB, method string, params any) gjson.Result
	HTTP(t testing.TB, method, path, body string, header ...string) Response
	As(token string) *Client

	// Command runs the CLI on the hub's data, and returns all that it printed.
	Command(t testing.TB, args ...string) (string, error)
	// Register registers the workflow in a folder, and makes the folder's files readable to it.
	Register(t testing.TB, dir string)
	// Tick makes sure that the scheduler's duties are done soon. What they start may end later.
	Tick(t testing.TB)
	// Crash kills the processes that serve, without warning, and starts new ones on the same data.
	Crash(t testing.TB)
	// Traces crashes the hub, and returns all that it has logged and stored, by place.
	Traces(t testing.TB) map[string]string
}

// Way is one way to run the product. env, as NAME=VALUE, is added to its processes' environment.
type Way struct {
	Name  string
	Start func(t testing.TB, env ...string) Hub
}

var (
	// OverHTTP are the ways that have an address and tokens.
	OverHTTP = []Way{
		{"serve", func(t testing.TB, env ...string) Hub { return Serve(t, env...) }},
		{"lambda", func(t testing.TB, env ...string) Hub { return Lambda(t, LambdaOptions{Env: env}) }},
	}
	// Everywhere are all three.
	Everywhere = append([]Way{{"stdio", func(t testing.TB, env ...string) Hub {
		return StdioIn(t, t.TempDir(), []string{"--relay-gates"}, env...)
	}}}, OverHTTP...)
)

// Each runs test once for each way, side by side.
func Each(t *testing.T, ways []Way, test func(t *testing.T, way Way)) {
	for _, way := range ways {
		t.Run(way.Name, func(t *testing.T) {
			t.Parallel()
			test(t, way)
		})
	}
}

// cli starts the stepwell binary. Nothing is inherited, so a developer's own hub or AWS
// account is never the target.
type cli struct {
	binary, dir string
	env         []string
}

func newCLI(t testing.TB, env []string) cli {
	t.Helper()
	dir := t.TempDir()
	// The last value wins, so env may name another STEPWELL_HOME.
	own := []string{"HOME=" + dir, "STEPWELL_HOME=" + t.TempDir(), "STEPWELL_TOKEN=" + Token, "AWS_EC2_METADATA_DISABLED=true", "PATH=" + os.Getenv("PATH")}
	return cli{awstest.Binary(t, "cmd/stepwell"), dir, slices.Concat(own, env)}
}

func (c cli) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.binary, args...)
	cmd.Dir, cmd.Env = c.dir, c.env
	return cmd
}

// Command implements Hub.
func (c cli) Command(t testing.TB, args ...string) (string, error) {
	printed, err := c.command(t.Context(), args...).CombinedOutput()
	return string(bytes.TrimSpace(printed)), err
}

// Register implements Hub.
func (c cli) Register(t testing.TB, dir string) {
	t.Helper()
	if printed, err := c.Command(t, "workflow", "register", absolute(t, dir)); err != nil {
		t.Fatalf("registering %s: %v\n%s", dir, err, printed)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
