package secrets

import (
	"bytes"
	"context"
	"net/http"
	"strings"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

// treatment is what becomes of an argument that holds a secret's value.
type treatment int

const (
	// redact suits text that is only ever shown. It is the default for text.
	redact treatment = iota + 1
	// redactLines is redact for the lines of one text, across which a value may run.
	redactLines
	// refuse suits what a step may be sent, which must not change. It is the default for a user's own JSON.
	refuse
	// refer passes the name of something that is stored already, and may be older than the secret.
	refer
	// pass is for what its operation never stores as it is.
	pass
)

// treatments holds the exceptions to the defaults, by an argument's name with or without its operation's.
// Each covers all that the argument contains.
var treatments = map[string]treatment{
	// Workflows' sources, and new names.
	"create_workflow.workflow": refuse, "update_workflow.workflow": refuse, "steps": refuse,
	"publish_workflow_bundle.workflow": refuse, "code": refuse, "files": refuse, "hook": refuse, "slug": refuse, "set_var.key": refuse, "send_event.event": refuse,

	"workflow_id": refer, "workflow": refer, "id": refer, "command": refer, "step": refer, "step_id": refer, "fromStep": refer, "choice": refer,
	"boardSlug": refer, "hookSlug": refer, "endpointSlug": refer, "set_secret.key": refer, "delete_secret.key": refer, "delete_var.key": refer, "revoke_token.tokenId": refer,

	// JSON that no step is sent.
	"trace": redact, "entries": redact, "metadata": redact, "context": redact, "origin": redact,
	"create_approval.payload": redact, "report_task.error": redact, "append_run_log.lines": redactLines,

	// These are encrypted or hashed.
	ops.KeyArgument: pass, "start_run.idempotency_key": pass, "start_run_batch.idempotency_key": pass, "set_secret.value": pass,
	"upsert_workflow_endpoint.secret": pass, "submit_workflow_endpoint.secret": pass,
	// A file is checked against its digest first, and a run says which secrets it takes out of a step's result.
	"put_artifact.content": pass, "put_artifact.contentBase64": pass, "report_task.output": pass,
}

func treatmentOf(op *ops.Operation, leaf ops.Leaf) treatment {
	if len(leaf.Path) == 0 {
		return redact
	}
	first, last := leaf.Path[0], leaf.Path[len(leaf.Path)-1]
	for _, name := range []string{op.Name + "." + first, op.Name + "." + last, first} {
		if t := treatments[name]; t != 0 {
			return t
		}
	}
	if leaf.Own || treatments[last] == refuse {
		return refuse
	}
	return redact
}

// Screen implements ops.Screen.
func (s *Service) Screen(ctx context.Context, op *ops.Operation, args jsonx.Raw) (out ops.Screened, refusal error) {
	// A read stores nothing, so it is not worth a request.
	r := s.redactor.Load()
	var failure error
	if op.Method != http.MethodGet {
		r, failure = s.Recent(ctx, s.db.Begin())
		out.Current = failure == nil
	}
	if failure != nil && fault.As(failure) == nil {
		return out, failure
	}
	out.Redactor = r
	// A value that runs across lines does not show in the arguments as a whole.
	if failure == nil && (r.Idle() || treatments[op.Name+".lines"] != redactLines && bytes.Equal(r.JSON(args), args)) {
		return out, nil
	}
	out.Args = op.Rewrite(args, func(leaf ops.Leaf) jsonx.Raw {
		switch t := treatmentOf(op, leaf); {
		case t == pass || t == refer:
			return leaf.Value
		case failure != nil:
			// Without the key, only calls that bring no text go on. Those include the ones that mend it.
			refusal = failure
		case t == refuse && refusal == nil:
			refusal = r.Refuse("The argument "+strings.Join(leaf.Path, "."), leaf.Value)
		case t == redactLines:
			return r.lines(leaf.Value)
		}
		return r.JSON(leaf.Value)
	})
	return out, refusal
}

// lines is JSON for an array of lines.
func (r *Redactor) lines(raw jsonx.Raw) jsonx.Raw {
	var lines []string
	if jsonx.Unmarshal(raw, &lines) != nil {
		return r.JSON(raw)
	}
	whole := strings.Join(lines, "\r\n")
	if clean := r.Text(whole); clean != whole {
		return jsonx.Must(strings.Split(clean, "\r\n"))
	}
	return raw
}
