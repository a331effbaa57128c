package run

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

// redactedNote ends the warning of a step whose output held a secret that it was not given.
const redactedNote = "was redacted from the output."

// Hide makes the turn treat more values as secrets, such as a task's own credential. The keys name them in messages.
func (r *Run) Hide(ctx context.Context, values map[string]string) error {
	err := r.loadRedactor(ctx)
	r.redactor = r.redactor.With(values)
	return err
}

// redact is called only when a turn has something to store, so many calls never touch the secret store.
func (r *Run) redact(ctx context.Context, raw jsonx.Raw) (jsonx.Raw, error) {
	if err := r.loadRedactor(ctx); err != nil {
		return nil, err
	}
	return r.redactor.JSON(raw), nil
}

func (r *Run) loadRedactor(ctx context.Context) (err error) {
	if r.redactorLoaded {
		return nil
	}
	if r.redactor, err = r.service.Secrets.Of(ctx, r.call); err != nil {
		return err
	}
	book, err := r.addresses(ctx)
	if book != nil {
		r.redactor = r.redactor.With(book.credentials(r))
	}
	r.redactorLoaded = err == nil
	return err
}

// refuseSecrets is the first Preparer. Params also come from webhooks, schedules and earlier runs, which no Screen has seen with today's secrets.
func (s *Service) refuseSecrets(ctx context.Context, call *ops.Call, req *Request) error {
	redactor, err := s.Secrets.Renew(ctx, call)
	if err != nil {
		return err
	}
	return redactor.Refuse("The run's input", req.Params)
}

// Report is the engine's Report, for a result from which it has taken all secrets. Every attempt ends here.
func (r *Run) Report(task engine.Task, claimID string, result engine.Result) bool {
	// This loads the redactor, or voids the turn.
	r.Redacted(jsonx.Object())
	if hide := r.redactor; !hide.Idle() {
		result.Warning, result.Flaw, result.Abort, result.Err = hide.Text(result.Warning), hide.Text(result.Flaw), hide.Text(result.Abort), hide.Fault(result.Err)
		result.Usage = slices.Clone(result.Usage)
		for i, u := range result.Usage {
			result.Usage[i].Provider, result.Usage[i].Model = hide.Text(u.Provider), hide.Text(u.Model)
		}
		if names := hide.Held(result.Output); len(names) > 0 {
			result.Output = hide.JSON(result.Output)
			result.Warning = strings.TrimSpace(fmt.Sprintf("%s The secret %s %s", result.Warning, strings.Join(names, " and "), redactedNote))
		}
	}
	return r.Turn.Report(task, claimID, result)
}

// escapedMarker is the marker as a request's path holds it.
var escapedMarker = []byte(url.QueryEscape(secrets.Redacted))

func marked(raw jsonx.Raw) bool {
	return bytes.Contains(raw, []byte(secrets.Redacted)) || bytes.Contains(raw, escapedMarker)
}

// redactedAt reports whether a secret may have been taken out of a step's output. A caller's
// answer is refused instead, so a marker in one is what the caller wrote.
func (r *Run) redactedAt(step *definition.Step) bool {
	start := r.State.Start
	fromOutside := step.Calls() || step.Wait != nil || step.Kind == definition.Agent && (r.State.Answerer(step).Unasked() || start.Lineage != "")
	return fromOutside && marked(r.Output(step.Name))
}

// lostData reports whether redaction took more from a step's output than the echo of a secret that the
// step was given. The worker or the runner takes out such an echo, which no other step has a right to.
func (r *Run) lostData(step *definition.Step) bool {
	return strings.Contains(r.State.Of(step).Warning, redactedNote)
}

// altered returns the failure of a job that would be sent a marker in place of what an earlier step produced, or nil.
func (j Job) altered() *fault.Error {
	if j.Errand != nil || !j.Calls() {
		return nil
	}
	sent := marked(j.Run.CallParams(j.Task))
	for _, source := range j.Bundle.Def.Steps {
		// A handler is also sent the outputs of its dependencies.
		beside := j.Handler != "" && j.Item == 0 && slices.Contains(j.Needs, source.Index) && j.Run.lostData(source)
		if !beside && (!sent || !j.Run.redactedAt(source)) {
			continue
		}
		why := j.Run.State.Of(source).Warning
		if !j.Run.lostData(source) {
			why = fmt.Sprintf("That step returned a secret that it was given (the workflow's are: %s).", strings.Join(j.Bundle.SecretNames(), ", "))
		}
		return j.unsent(fmt.Sprintf("the output of step %q", source.Name), why)
	}
	if sent && marked(jsonx.Member(j.Run.Params(), "previousRun")) {
		return j.unsent("the output of the previous run", "That run's warnings name the secret.")
	}
	return nil
}

func (j Job) unsent(source, why string) *fault.Error {
	return fault.New(http.StatusConflict, "INPUT_HOLDS_SECRET",
		"Step %q was not performed, because it would be sent %s in place of part of %s. %s "+
			"Keep the value out of that output, or delete the secret if it is none, and produce the output again.",
		j.Name, secrets.Redacted, source, why)
}
