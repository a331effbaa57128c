package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/cli/remotes"
	"github.com/stepwell/stepwell/internal/connect/hubclient"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/ops"
)

func addGlobalFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.String("url", "", "the hub's `address`, in place of STEPWELL_HUB_URL")
	flags.String("token", "", "the hub's token; STEPWELL_HUB_TOKEN is safer, as other users can see arguments")
	flags.String("remote", "", "`name` of a saved remote, in place of the current one")
	flags.Bool("local", false, "open the store directly, even if a hub is set")
	flags.Bool("allow-http", false, "accept a hub on plain http beyond this machine")
	flags.Bool("json", false, "print JSON")
}

func globalText(cmd *cobra.Command, name string) string {
	return strings.TrimSpace(cmd.Flag(name).Value.String())
}

func globalSwitch(cmd *cobra.Command, name string) bool { return globalText(cmd, name) == "true" }

func wantJSON(cmd *cobra.Command) bool { return globalSwitch(cmd, "json") }

// hubChoice is what the flags and the environment say about the hub.
func hubChoice(cmd *cobra.Command, settings app.Settings) remotes.Choice {
	return remotes.Choice{
		Flags: remotes.Remote{URL: globalText(cmd, "url"), Token: globalText(cmd, "token"), AllowHTTP: globalSwitch(cmd, "allow-http")},
		Env:   remotes.Remote{URL: settings.HubURL, Token: settings.HubToken},
		Name:  globalText(cmd, "remote"),
	}
}

// resolveHub finds the hub that a command means, without contacting it. r.URL is empty for the store itself.
func resolveHub(cmd *cobra.Command, settings app.Settings) (name string, r remotes.Remote, err error) {
	choice := hubChoice(cmd, settings)
	if globalSwitch(cmd, "local") {
		if choice.Name != "" || choice.Flags.URL != "" {
			err = usageError(cmd, errors.New("--local cannot go with --remote or --url"))
		}
		return "", r, err
	}
	saved, err := remotes.Load(settings.Home)
	if err != nil {
		return "", r, err
	}
	if settings.OnAWS() {
		// A table in the environment is a nearer choice than an earlier login.
		saved.Current = ""
	}
	return saved.Resolve(choice)
}

// hub is where a command does its work: a remote hub, or the store itself. Call is safe for concurrent use.
type hub struct {
	// app is the store's App, and client is the remote's. One of them is nil.
	app    *app.App
	client *hubclient.Client
	// registry describes the operations. With a remote it has no store, and cannot invoke them.
	registry *ops.Registry

	remoteName string
	remote     remotes.Remote

	stderr     io.Writer
	firstWrite sync.Once
	// startSteps and finishSteps perform what calls make ready in a local store.
	startSteps, finishSteps func()
}

// connect opens the hub that resolves, else the store. It sends no request to a hub. The caller closes it.
func connect(cmd *cobra.Command) (*hub, error) { return connectProject(cmd, nil) }

// connectProject is connect with a project for the store's App.
func connectProject(cmd *cobra.Command, proj *project.Project) (*hub, error) {
	settings, err := app.ReadSettings(os.Getenv)
	if err != nil {
		return nil, err
	}
	name, remote, err := resolveHub(cmd, settings)
	if err != nil {
		return nil, err
	}
	if remote.URL != "" {
		return remoteHub(cmd, name, remote)
	}
	a, err := open(cmd.Context(), settings, proj)
	if err != nil {
		return nil, err
	}
	return localHub(cmd, a), nil
}

// localHub takes over an App, which Close closes.
func localHub(cmd *cobra.Command, a *app.App) *hub {
	h := &hub{app: a, registry: a.Registry, stderr: cmd.ErrOrStderr()}
	if !a.Settings.OnAWS() {
		h.startSteps = func() { h.finishSteps = performSteps(cmd.Context(), a) }
	}
	return h
}

func remoteHub(cmd *cobra.Command, name string, remote remotes.Remote) (*hub, error) {
	client, err := hubclient.New(remote.URL, remote.Token)
	if err != nil {
		return nil, err
	}
	registry, err := operations()
	if err != nil {
		return nil, err
	}
	return &hub{client: client, registry: registry, remoteName: name, remote: remote, stderr: cmd.ErrOrStderr()}, nil
}

// String names the target for people.
func (h *hub) String() string {
	switch {
	case h.app != nil:
		return h.app.Backends.Name
	case h.remoteName != "":
		return fmt.Sprintf("%s (remote %s)", h.remote.URL, printable(h.remoteName))
	}
	return h.remote.URL
}

// Close waits for the steps that calls made ready in a local store, and releases it.
func (h *hub) Close() {
	if h.finishSteps != nil {
		h.finishSteps()
	}
	if h.app != nil {
		if err := h.app.Close(); err != nil {
			slog.Warn("cannot close the store", "error", err)
		}
	}
}

// Call calls a tool with args, which are written as JSON; nil means none. A refusal is a *fault.Error.
// When a tool refuses in a reply of its own, as step tools do, that reply is returned too.
func (h *hub) Call(ctx context.Context, tool string, args any) (gjson.Result, error) {
	arguments := jsonx.Raw("{}")
	if args != nil {
		var err error
		if arguments, err = jsonx.Marshal(args); err != nil {
			return gjson.Result{}, fault.Invalid("The arguments cannot be written as JSON: %v", err)
		}
	}
	op := h.registry.Lookup(tool)
	if op != nil && op.Writes() {
		h.beginWriting()
	}
	raw, err := h.send(ctx, op, tool, arguments)
	if err != nil {
		return gjson.Result{}, err
	}
	reply := gjson.ParseBytes(raw)
	if status := reply.Get("status").Str; op != nil && op.Step && (status == "error" || status == "blocked") {
		message := cmp.Or(reply.Get("errors.0").Str, reply.Get("context_hint").Str, "The call was refused.")
		return reply, &fault.Error{Status: http.StatusConflict, Code: cmp.Or(reply.Get("error_code").Str, status), Message: message, Details: raw}
	}
	return reply, nil
}

// beginWriting names the target and starts a local store's worker, once.
func (h *hub) beginWriting() {
	h.firstWrite.Do(func() {
		fmt.Fprintln(h.stderr, "Using", h)
		if h.startSteps != nil {
			h.startSteps()
		}
	})
}

func (h *hub) send(ctx context.Context, op *ops.Operation, tool string, arguments jsonx.Raw) (jsonx.Raw, error) {
	if h.app != nil {
		// Nothing is sent twice here, so only an operation that insists gets a key.
		if op != nil && op.NeedsKey {
			arguments, _ = hubclient.WithKey(op, arguments)
		}
		ctx, cancel := context.WithTimeout(ctx, ops.RequestTimeout)
		defer cancel()
		return h.registry.Invoke(ctx, owner(h.app, "cli"), tool, arguments)
	}
	result, err := h.client.CallTool(ctx, op, tool, arguments)
	if err != nil {
		return nil, err
	}
	if failure := result.Failure(); failure != nil {
		return nil, failure
	}
	return result.Reply, nil
}
