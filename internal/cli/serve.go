package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/core/loopback"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run/metrics/prom"
)

const (
	heapFloor = 24 << 20
	// heapCeiling makes the collector work harder, where it would let the heap double.
	heapCeiling = 280 << 20
	// requestDrain is longer than any request.
	requestDrain = 30 * time.Second
)

type serveFlags struct {
	module        extensionsModule
	host, project string
	port          int
	dev           bool
}

func serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve MCP over HTTP, with the worker and the scheduler",
		Args:  takes(cobra.NoArgs),
		RunE:  func(cmd *cobra.Command, _ []string) error { return serve(cmd, flags) },
	}
	cmd.Flags().StringVar(&flags.host, "host", "127.0.0.1", "`address` to listen on")
	cmd.Flags().IntVar(&flags.port, "port", 3001, "port to listen on; 0 picks a free one")
	cmd.Flags().BoolVar(&flags.dev, "dev", false, "ask for no token, and listen on loopback only")
	cmd.Flags().StringVar(&flags.project, "project", ".", "project `folder`, whose workflows are registered at start")
	flags.module.addFlag(cmd)
	return cmd
}

func serve(cmd *cobra.Command, flags serveFlags) error {
	ctx := cmd.Context()
	settings, err := app.ReadSettings(os.Getenv)
	if err != nil {
		return err
	}
	settings.Dev = settings.Dev || flags.dev
	if err := flags.check(settings); err != nil {
		return err
	}
	proj, bundles, err := loadProject(cmd.ErrOrStderr(), flags.project)
	if err != nil {
		return err
	}
	// The port is taken first, so that a server which cannot start changes no workflow.
	listener, err := flags.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	if settings.OwnURL == "" {
		settings.OwnURL = "http://" + listener.Addr().String()
	}
	starting := context.WithoutCancel(ctx)
	a, err := open(starting, settings, proj)
	if err != nil {
		return err
	}
	defer a.Close()
	a.Measure(prom.New(a.Runs, a.Log))
	a.Workflows.ExtensionsModule = string(flags.module)
	if err := a.RegisterListed(starting, bundles); err != nil {
		return err
	}

	// The live heap is a few megabytes, so under load the collector would run
	// hundreds of times a second. Untouched, this floor takes no memory, and
	// unlike a higher GOGC it does not multiply a heap that is large.
	defer runtime.KeepAlive(make([]byte, heapFloor))
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(heapCeiling)
	}

	defer startWork(ctx, a)()
	server := &http.Server{
		Handler:           a.Handler(),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       ops.RequestTimeout,
		WriteTimeout:      2 * ops.RequestTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(a.Log.Handler(), slog.LevelWarn),
	}
	announce(cmd.OutOrStdout(), a, listener.Addr(), len(bundles))
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	patience, cancel := context.WithTimeout(starting, requestDrain)
	defer cancel()
	if server.Shutdown(patience) != nil {
		slog.Warn("stopped with requests unanswered", "waited", requestDrain)
	}
	return err
}

func (f serveFlags) check(settings app.Settings) error {
	switch {
	case f.port < 0 || f.port > 65535:
		return fmt.Errorf("--port is %d; give a port from 0 to 65535", f.port)
	case f.host == "":
		return errors.New("--host is empty; give 127.0.0.1 for this machine alone, or 0.0.0.0 for every interface")
	case settings.Dev && !loopback.Host(strings.ToLower(f.host)):
		return fmt.Errorf("dev mode asks for no token, so it listens only on loopback, not on %s; drop --host, or use STEPWELL_TOKEN without dev mode", f.host)
	case !settings.Dev && settings.TokenSHA256 == "":
		return errors.New("no token is set; set STEPWELL_TOKEN to a long random secret, or pass --dev to serve this machine without one")
	}
	return nil
}

func (f serveFlags) listen() (net.Listener, error) {
	address := net.JoinHostPort(f.host, strconv.Itoa(f.port))
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use; stop what listens there, or choose another --port", address)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; check --host and --port", err)
	}
	return listener, nil
}

func announce(out io.Writer, a *app.App, address net.Addr, registered int) {
	authentication := "bearer token"
	if a.Settings.Dev {
		authentication = "none (dev mode, this machine only)"
	}
	text := fmt.Sprintf("Stepwell is listening on http://%s/mcp\nAuthentication: %s\nData: %s\n", address, authentication, a.Backends.Name)
	if registered > 0 {
		text += fmt.Sprintf("Registered %s from %s\n", count(registered, "workflow"), a.Project.Root)
	}
	fmt.Fprint(out, text)
}
