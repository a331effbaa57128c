// Package doctor checks a hub from outside, as its clients would use it.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/connect/hubclient"
	"github.com/stepwell/stepwell/internal/ops"
)

// Outcomes of a check.
const (
	Passed  = "ok"
	Failed  = "FAILED"
	Skipped = "skipped"
)

// Finding is the result of one check.
type Finding struct {
	Check   string `json:"check"`
	Outcome string `json:"outcome"`
	Detail  string `json:"detail"`
}

// Tools calls the hub's tools. Every refusal is an error.
type Tools interface {
	Call(ctx context.Context, tool string, args any) (gjson.Result, error)
}

// skip is the reason why a check cannot tell.
type skip string

func (s skip) Error() string { return string(s) }

type exam struct {
	client *hubclient.Client
	tools  Tools
	wait   time.Duration
	caller ops.Caller
	// runID is the run of the store check, which later checks use.
	runID string
	// undo holds the calls that close what the checks opened.
	undo []toolCall
}

type toolCall struct {
	tool string
	args any
}

// Examine runs the checks in order. It waits up to wait for the worker and again for
// the scheduler. Even if ctx is cancelled, it closes what it has opened.
func Examine(ctx context.Context, client *hubclient.Client, tools Tools, wait time.Duration) iter.Seq[Finding] {
	return func(yield func(Finding) bool) {
		e := &exam{client: client, tools: tools, wait: wait}
		listening := true
		for _, check := range []struct {
			name string
			run  func(context.Context) (string, error)
			// vital ends the examination when it fails.
			vital bool
		}{
			{"health", e.health, true},
			{"challenge", e.challenge, false},
			{"token", e.token, true},
			{"tools", e.listTools, false},
			{"console", e.console, false},
			{"run", e.run, true},
			{"artifact", e.artifact, false},
			{"verify", e.verify, false},
			{"worker", e.worker, false},
			{"scheduler", e.scheduler, false},
		} {
			f := finding(ctx, check.name, check.run)
			if listening = yield(f); !listening || f.Outcome == Failed && (check.vital || ctx.Err() != nil) {
				break
			}
		}
		if len(e.undo) == 0 {
			return
		}
		if f := finding(context.WithoutCancel(ctx), "clean-up", e.cleanUp); listening {
			yield(f)
		}
	}
}

func finding(ctx context.Context, name string, check func(context.Context) (string, error)) Finding {
	detail, err := check(ctx)
	if reason, ok := errors.AsType[skip](err); ok {
		return Finding{name, Skipped, string(reason)}
	}
	if err != nil {
		return Finding{name, Failed, err.Error()}
	}
	return Finding{name, Passed, detail}
}

func (e *exam) cleanUp(ctx context.Context) (string, error) {
	var problems []error
	for _, call := range slices.Backward(e.undo) {
		if _, err := e.tools.Call(ctx, call.tool, call.args); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", call.tool, err))
		}
	}
	return "nothing is left open", errors.Join(problems...)
}

func (e *exam) anonymous(ctx context.Context, method, path string) (*httpcall.Reply, error) {
	client, err := hubclient.New(e.client.URL, "")
	if err != nil {
		return nil, err
	}
	return client.Send(ctx, method, path, nil, nil)
}

func (e *exam) health(ctx context.Context) (string, error) {
	r, err := e.anonymous(ctx, http.MethodGet, "/healthz")
	if err == nil && (r.Status != http.StatusOK || gjson.GetBytes(r.Body, "status").Str != "ok") {
		err = fmt.Errorf("/healthz answered %d, and not as a hub does; check the address and the API's log", r.Status)
	}
	return e.client.URL + " answers", err
}

func (e *exam) challenge(ctx context.Context) (string, error) {
	r, err := e.anonymous(ctx, http.MethodPost, "/mcp")
	switch {
	case err != nil:
		return "", err
	case r.Status != http.StatusUnauthorized:
		return "", fmt.Errorf("a request without a token got %d, not 401; with --dev, anyone who reaches the hub owns it", r.Status)
	case !strings.HasPrefix(r.Header.Get("WWW-Authenticate"), "Bearer"):
		return e.lostChallenge(ctx)
	}
	return "a request without a token gets 401 with WWW-Authenticate", nil
}

// lostChallenge judges a 401 without its header, which only clients that sign in read.
func (e *exam) lostChallenge(ctx context.Context) (string, error) {
	const metadata = "/.well-known/oauth-protected-resource"
	const lost = "a request without a token gets 401, but something in front of the hub drops or renames WWW-Authenticate"
	r, err := e.anonymous(ctx, http.MethodGet, metadata)
	switch {
	case err != nil:
		return "", err
	case r.Status == http.StatusNotFound:
		return lost + "; only OAuth clients read it, and no issuer is set", nil
	}
	return "", fmt.Errorf("%s; OAuth clients can sign in only if they look for %s themselves, so put the header back with a proxy, or give the others a token", lost, metadata)
}

func (e *exam) token(ctx context.Context) (string, error) {
	var me struct {
		Token ops.Caller `json:"token"`
	}
	err := e.client.Do(ctx, hubclient.Request{Method: http.MethodGet, Path: "/me"}, &me)
	e.caller = me.Token
	return fmt.Sprintf("accepted as %s, with the scopes %v", e.caller.Name, e.caller.Scopes), err
}

func (e *exam) listTools(ctx context.Context) (string, error) {
	tools, err := e.client.ListTools(ctx, nil)
	if err == nil && !gjson.GetBytes(tools, `#(name=="whoami")`).Exists() {
		err = errors.New("tools/list lacks whoami, which every token may call")
	}
	return fmt.Sprintf("tools/list offers %d tools", gjson.GetBytes(tools, "#").Int()), err
}

func (e *exam) console(ctx context.Context) (string, error) {
	r, err := e.anonymous(ctx, http.MethodGet, "/app/")
	if err == nil && (r.Status != http.StatusOK || !strings.HasPrefix(r.Header.Get("Content-Type"), "text/html")) {
		err = fmt.Errorf("/app/ answered %d, and not with a page", r.Status)
	}
	return e.client.URL + "/app/ is served", err
}
