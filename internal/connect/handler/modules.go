package handler

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/stepwell/stepwell/internal/connect/process"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
)

//go:embed shim.cjs
var shim string

// Modules are JavaScript files that supply handlers and adapters. Each call is a new Node process.
type Modules struct {
	// Node is the program that runs them; "" means node.
	Node string
	// Paths are absolute, or start from Dir.
	Paths []string
	Dir   string
	// Env is the whole environment.
	Env []string
	// Factory, if set, makes the handler or adapter in place of Paths.
	Factory *Factory
}

// Factory is a module's export that makes a handler or an adapter from its config.
type Factory struct {
	Path string `json:"path"`
	// Export is "" for the default one.
	Export string    `json:"export"`
	Config jsonx.Raw `json:"config,omitzero"`
}

// request is what the shim reads. Without an Input it lists.
type request struct {
	Paths   []string `json:"paths"`
	Factory *Factory `json:"factory,omitzero"`
	Input   *Input   `json:"input,omitzero"`
	// ReplyTo is a file, because modules, and the programs that they start, may print anything.
	ReplyTo string `json:"reply_to"`
}

// List loads the modules, which runs their top-level code, and returns the names that they supply.
func (m Modules) List(ctx context.Context) (handlers, adapters []string, err error) {
	data, err := m.ask(ctx, nil, nil)
	if err != nil {
		return nil, nil, err
	}
	var listing struct {
		Handlers []string `json:"handlers"`
		Adapters []string `json:"adapters"`
		Error    *notice  `json:"error"`
	}
	if err := jsonx.Unmarshal(data, &listing); err != nil {
		return nil, nil, err
	}
	if listing.Error != nil {
		return nil, nil, errors.New(listing.Error.text())
	}
	return listing.Handlers, listing.Adapters, nil
}

// Call runs one handler, or one operation of an adapter. What it prints goes to logs, which may be nil.
func (m Modules) Call(ctx context.Context, in Input, logs io.Writer) engine.Result {
	m.Env = in.Traceparent.Environ(m.Env)
	data, err := m.ask(ctx, &in, logs)
	if err != nil {
		return in.Fail("failed: %v.", err)
	}
	return in.Result(data)
}

func (m Modules) ask(ctx context.Context, in *Input, logs io.Writer) ([]byte, error) {
	file, err := os.CreateTemp("", "stepwell-reply-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	err = process.Run(ctx, process.Spec{
		Argv: []string{cmp.Or(m.Node, "node"), "--eval", shim}, Dir: m.Dir, Env: m.Env, Stdout: logs, Stderr: logs,
		Stdin: jsonx.Must(request{Paths: m.Paths, Factory: m.Factory, Input: in, ReplyTo: file.Name()}),
	})
	if err != nil {
		return nil, fmt.Errorf("running Node.js: %w", err)
	}
	data, err := memlimit.ReadAll(ctx, io.LimitReader(file, MaxReplyBytes+1))
	if err == nil && len(data) == 0 {
		err = errors.New("its process ended without a reply, through process.exit or a promise that never settles")
	}
	return data, err
}
