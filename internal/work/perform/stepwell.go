package perform

import (
	"context"
	"encoding/base64"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/artifacts"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// ownCall is a call to the adapter stepwell, which is the hub itself.
type ownCall struct {
	*Service
	runID, workflow, key string
	params               jsonx.Raw
	// hidden knows the run's callback addresses.
	hidden *secrets.Redactor
}

// prepareOwn makes an effect that commits with its own receipt, so a lost attempt is as safe to repeat as a read.
func (s *Service) prepareOwn(job run.Job) *run.Effect {
	c := ownCall{s, job.Run.State.ID, job.Run.State.Start.Workflow, job.Run.StepKey(job.Task), job.Run.CallParams(job.Task), secrets.NewRedactor(job.Credentials()...)}
	return &run.Effect{ReadOnly: true, Writes: true, Bytes: len(c.params), Do: func(ctx context.Context) engine.Result {
		return result(ctx, job, func() (output jsonx.Raw, err error) {
			err = s.DB.Update(ctx, func(tx *store.Tx) (err error) {
				call := &ops.Call{Origin: ops.Origin{Caller: ops.Caller{Name: "workflow:" + c.workflow}, Channel: "worker"}, Now: s.Clock(), Tx: tx}
				switch job.Operation {
				case "send_event":
					output, err = c.sendEvent(ctx, call)
				case "put_artifact":
					output, err = c.putArtifact(ctx, call)
				default:
					err = adapter.UnknownOperation("stepwell", adapter.Request{Method: job.Method, Operation: job.Operation}, "create send_event, create put_artifact")
				}
				return err
			})
			return output, err
		})
	}}
}

func (c ownCall) decode(into any, takes string) error {
	if json.Unmarshal(c.params, into, json.RejectUnknownMembers(true)) != nil {
		return adapter.BadParams("The step's input has an unknown key, or a value of the wrong type. It takes %s.", takes)
	}
	return nil
}

// receipt is the reply to an event that a step has sent. It holds nothing of the event.
type receipt struct {
	ID   string     `json:"id"`
	Sent run.Sent   `json:"sent"`
	At   stamp.Time `json:"at"`
}

const receiptLife = 30 * 24 * time.Hour

var receipts = store.Collection[receipt]{
	Name: "event-receipt", Spread: true, ID: func(r *receipt) string { return r.ID },
	ExpiresAt: func(r *receipt) stamp.Time { return r.At.Add(receiptLife) },
}

// sendEvent sends an event once, also across retries of the run, unless they change it.
func (c ownCall) sendEvent(ctx context.Context, call *ops.Call) (jsonx.Raw, error) {
	var in run.Sending
	if err := c.decode(&in, "event (text), payload, and runId (text) or key"); err != nil {
		return nil, err
	}
	id := digest.Of(append([]byte(c.key), c.params...))
	if earlier, err := receipts.Get(ctx, call.Tx, id); err != nil {
		return nil, err
	} else if earlier != nil {
		return jsonx.Marshal(earlier.Sent)
	}
	if !c.hidden.Idle() && len(c.hidden.Held(c.params)) > 0 {
		return nil, adapter.BadParams("An event is stored, so it cannot carry a callback's address. Send runId, and wait for an event in place of the callback.")
	}
	redactor, err := c.Secrets.Of(ctx, call)
	if err == nil {
		err = redactor.Refuse("The event", c.params)
	}
	if err != nil {
		return nil, err
	}
	sent, err := c.Runs.Send(ctx, call, &in)
	if err != nil {
		return nil, err
	}
	receipts.Create(call.Tx, &receipt{id, run.Sent{Status: sent.Status, RunID: sent.RunID, Step: sent.Step, KeptUntil: sent.KeptUntil}, call.Now})
	return jsonx.Marshal(sent)
}

// putArtifact adds a file to the step's own run. Content that is not text is stored as its JSON.
func (c ownCall) putArtifact(ctx context.Context, call *ops.Call) (jsonx.Raw, error) {
	var in struct {
		Name          string    `json:"name"`
		Content       jsonx.Raw `json:"content"`
		ContentBase64 *string   `json:"contentBase64"`
		MimeType      string    `json:"mimeType"`
		Metadata      jsonx.Raw `json:"metadata"`
	}
	redactor, err := c.Secrets.Of(ctx, call)
	if err != nil {
		return nil, err
	}
	c.params = c.hidden.JSON(c.params)
	if err := c.decode(&in, "name, content or contentBase64, mimeType and metadata"); err != nil {
		return nil, err
	}
	f := artifacts.File{
		ID: "art_" + digest.Of([]byte(c.runID + c.key))[:20], RunID: c.runID, Name: redactor.Text(in.Name), MimeType: in.MimeType,
		Metadata: redactor.JSON(in.Metadata), Data: in.Content, Text: in.Content != nil,
	}
	var text string
	switch {
	case (in.Content == nil) == (in.ContentBase64 == nil):
		return nil, adapter.BadParams("put_artifact needs either content or contentBase64.")
	case in.Metadata != nil && in.Metadata.Kind() != '{':
		return nil, adapter.BadParams("metadata must be an object.")
	case in.ContentBase64 != nil:
		if f.Data, err = base64.StdEncoding.DecodeString(*in.ContentBase64); err != nil {
			return nil, adapter.BadParams("contentBase64 cannot be decoded (%v). Use standard base64, with padding.", err)
		}
	case in.Content.Kind() == '"' && jsonx.Unmarshal(in.Content, &text) == nil:
		f.Data = []byte(text)
	case f.MimeType == "":
		f.MimeType = "application/json"
	}
	artifact, err := c.Artifacts.Put(ctx, call, f)
	if err != nil {
		return nil, err
	}
	return jsonx.Set(nil, "artifact", jsonx.Must(artifact)), nil
}
