package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/connect/hubclient"
	"github.com/stepwell/stepwell/internal/connect/process"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/runner/protocol"
)

const codeFailed = "RUNNER_TASK_FAILED"

// attempt is one claim, from its arrival to its report.
type attempt struct {
	*Runner
	claim *protocol.Claim
	began time.Time
	// stop kills the work, which is then reported. drop gives up the report too.
	stop, drop context.CancelCauseFunc
	// deadline stops the work when the lease ends. unreported says that it was killed and left to the lease.
	deadline   *time.Timer
	unreported bool

	// home holds cwd, where commands run, and the files that they are told of.
	home, cwd string
	environ   []string
	redactor  *secrets.Redactor
	output    *liveLog
}

func failure(code, format string, args ...any) *fault.Error {
	return fault.New(http.StatusBadGateway, code, format, args...)
}

func (a *attempt) post(ctx context.Context, what string, body, reply any) error {
	return a.Hub.Post(ctx, "/runs/"+url.PathEscape(a.claim.RunID)+"/"+what, body, reply)
}

// run does the task within work, and tells the hub within lease.
func (a *attempt) run(lease, work context.Context) {
	c := a.claim
	log := a.Log.With("run_id", c.RunID, "task", c.Under(c.Task))
	log.InfoContext(lease, "task taken")
	limit := time.Duration(c.TimeoutMs) * time.Millisecond
	work, cancel := context.WithTimeoutCause(work, limit, errTimeout)
	defer cancel()
	a.prepare()
	a.output = startLog(lease, a)

	result, commit := a.perform(work)
	if cause := context.Cause(work); result.Err != nil && cause != nil {
		result.Err = failure("STEP_ABORTED", "Task %q was killed, because %v.", c.Task, cause)
		if errors.Is(cause, errTimeout) {
			result.Err = failure(engine.CodeTimeout, "Task %q did not finish within %s. Raise its timeout_seconds if it needs longer.", c.Task, limit)
		}
	}
	if lease.Err() == nil {
		if err := errors.Join(a.uploadArtifacts(lease), a.sendUsage(lease)); err != nil {
			result.Warning = strings.TrimSpace(result.Warning + " " + err.Error())
		}
	}
	a.output.close()
	if err := os.RemoveAll(a.home); err != nil {
		log.WarnContext(lease, "the task's folder was not removed", "error", err)
	}
	if repo, ok := a.Config.Repos[c.Repo]; ok {
		a.prune(context.WithoutCancel(lease), repo)
	}
	// Like a crash, a stop leaves it open whether the task took effect: the hub repeats or escalates it when the lease ends.
	if cause := context.Cause(work); result.Err != nil && (errors.Is(cause, errStopped) || errors.Is(cause, errCutOff)) {
		a.unreported = true
		log.WarnContext(lease, "task killed, and left to its lease", "cause", cause)
		return
	}
	if err := a.report(lease, result, commit); err != nil {
		log.WarnContext(lease, "task not reported", "error", err)
		return
	}
	log.InfoContext(lease, "task reported", "failed", result.Err != nil)
}

// prepare settles the attempt's folder and environment, and what must be kept out of all that it sends.
func (a *attempt) prepare() {
	c := a.claim
	a.home = filepath.Join(a.dir, digest.Of(jsonx.Must(c.Ref))[:16])
	a.cwd = filepath.Join(a.home, "work")
	a.environ = slices.Clone(a.env)
	var hidden []string
	hide := func(value string) {
		// The log goes line by line, so each line of a secret is one too.
		hidden = append(append(hidden, value), strings.Split(value, "\n")...)
	}
	for name, value := range c.SecretEnv {
		if hide(value); !process.Reserved(name) {
			a.environ = append(a.environ, name+"="+value)
		}
	}
	for _, name := range a.Config.Env {
		if !process.Reserved(name) {
			hide(os.Getenv(name))
		}
	}
	a.redactor = secrets.NewRedactor(append(hidden, c.Hidden...)...)
	a.environ = append(a.environ,
		"STEPWELL_RUN_ID="+c.RunID, "STEPWELL_STEP="+c.Task, "STEPWELL_IDEMPOTENCY_KEY="+c.IdempotencyKey,
		"STEPWELL_ARTIFACTS_DIR="+a.artifactsDir(), "STEPWELL_USAGE_FILE="+a.usageFile())
	a.environ = c.Traceparent.Environ(a.environ)
	if c.Pass != 0 {
		a.environ = append(a.environ, "STEPWELL_PASS="+strconv.Itoa(c.Pass))
	}
	if c.Item != nil {
		a.environ = append(a.environ, "STEPWELL_ITEM="+strconv.Itoa(*c.Item))
	}
}

// missingSecrets are those that neither the hub nor the runner's env has.
func (a *attempt) missingSecrets() string {
	return strings.Join(slices.DeleteFunc(slices.Clone(a.claim.MissingSecrets), func(name string) bool {
		return slices.Contains(a.Config.Env, name) && os.Getenv(name) != ""
	}), ", ")
}

// fetch completes a claim whose work comes by link, and checks that there is some.
func (a *attempt) fetch(ctx context.Context) error {
	c := a.claim
	if c.Parcel != nil {
		sealed, err := a.Hub.Download(ctx, hubclient.Link{URL: c.Parcel.URL})
		if err == nil {
			err = c.Unpack(sealed)
		}
		if err != nil {
			return err
		}
	}
	if c.Handler == nil && c.Code == nil && c.Agent == nil && c.Hook == nil && c.Promote == nil {
		return errors.New("it names no work that this runner knows; upgrade the runner")
	}
	return nil
}

// perform returns the task's result, and the commit that it pushed, if any.
func (a *attempt) perform(ctx context.Context) (result engine.Result, commit string) {
	c := a.claim
	if err := a.fetch(ctx); err != nil {
		return engine.Result{Err: failure(codeFailed, "Task %q did not reach the runner whole: %v", c.Task, err).Retry(0)}, ""
	}
	err := errors.Join(os.MkdirAll(a.cwd, 0o700), os.MkdirAll(a.artifactsDir(), 0o700))
	switch missing := a.missingSecrets(); {
	case err != nil:
	case c.Promote != nil:
		result.Output = jsonx.Must(a.promote(ctx))
	case c.Hook != nil:
		result.Output = jsonx.Must(a.hook(ctx))
	case missing != "":
		err = fmt.Errorf("the hub cannot give the secret %s; set it with set_secret, then call retry_run", missing)
	case c.Repo == "":
		result = a.step(ctx)
	default:
		var w *worktree
		if w, err = a.checkOut(ctx); err != nil {
			break
		}
		if result = a.step(ctx); result.Err == nil && result.Abort == "" {
			commit, err = w.keep(ctx)
		}
	}
	if err != nil {
		result.Err = failure(codeFailed, "Task %q failed on the runner: %v", c.Task, err)
	} else if c.Promote != nil || c.Hook != nil {
		// An errand that was killed has no outcome of its own.
		if ctx.Err() != nil {
			result.Err = failure(codeFailed, "Task %q was killed.", c.Task)
		}
	}
	return result, commit
}

// command runs a configured command in the attempt's folder. Its output goes to the log, and also to stdout unless that is nil.
func (a *attempt) command(ctx context.Context, argv Argv, stdin []byte, stdout io.Writer) error {
	out, errOut := a.output.stream(), a.output.stream()
	defer out.flush()
	defer errOut.flush()
	spec := process.Spec{Argv: argv, Dir: a.cwd, Env: a.environ, Stdin: stdin, Stdout: out, Stderr: errOut}
	if stdout != nil {
		spec.Stdout = io.MultiWriter(stdout, out)
	}
	return process.Run(ctx, spec)
}

func (a *attempt) reportOf(result engine.Result, commit string) protocol.Report {
	report := protocol.Report{Ref: a.claim.Ref, Parcel: a.claim.Parcel != nil, Warning: a.redactor.Text(result.Warning)}
	if e := result.Err; e != nil {
		report.Error = &protocol.Failure{Code: e.Code, Message: a.redactor.Text(e.Message), Retryable: e.Retryable, RetryAfterMs: e.RetryAfterMs}
		if e.Details.Kind() == '{' {
			report.Error.Details = a.redactor.JSON(e.Details)
		}
		return report
	}
	report.Abort, report.Commit = a.redactor.Text(result.Abort), commit
	if result.Output != nil {
		report.Output = a.redactor.JSON(result.Output)
	}
	return report
}

// report goes on trying while the lease lasts. A report that the hub cannot take becomes a failure that says why.
func (a *attempt) report(lease context.Context, result engine.Result, commit string) error {
	request := hubclient.Request{Method: http.MethodPost, Path: "/runs/" + url.PathEscape(a.claim.RunID) + "/report", Body: a.reportOf(result, commit), Repeatable: true}
	for replaced := false; lease.Err() == nil; {
		var receipt protocol.Receipt
		switch err := a.Hub.Do(lease, request, &receipt); {
		case err == nil && !receipt.Accepted:
			return errLost
		case hubclient.Transient(err):
		case fault.As(err) != nil && fault.As(err).Code == hubclient.CodeReplyInvalid: // The report may never have reached the hub.
			select {
			case <-time.After(time.Second):
			case <-lease.Done():
			}
		case err == nil || replaced:
			return err
		default:
			refused := failure("RUNNER_RESULT_REFUSED", "The hub did not take the result of task %q: %v Put large results in $STEPWELL_ARTIFACTS_DIR.", a.claim.Task, err)
			request.Body, replaced = a.reportOf(engine.Result{Err: refused}, ""), true
		}
	}
	return context.Cause(lease)
}
