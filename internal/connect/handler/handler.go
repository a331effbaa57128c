// Package handler is the contract between a step and a team's own code: what
// the code is given, what it may reply, and how a local program is called.
package handler

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/traceparent"
)

const (
	// CodeFailed is the code of a handler's own error.
	CodeFailed = "ENGINE_HANDLER_FAILED"
	// MaxReplyBytes bounds a reply.
	MaxReplyBytes = 4 << 20
	// maxMessageBytes bounds a message, which the journal holds inline.
	maxMessageBytes = 8 << 10
)

// Input is what a handler is given.
type Input struct {
	Handler   string    `json:"handler"`
	RunID     string    `json:"run_id"`
	Step      string    `json:"step"`
	Params    jsonx.Raw `json:"params,omitzero"`
	RunParams jsonx.Raw `json:"run_params,omitzero"`
	Config    jsonx.Raw `json:"config,omitzero"`
	// Resources maps settled steps to their outputs. Omitted names those that did not fit.
	Resources jsonx.Raw `json:"resources,omitzero"`
	Omitted   []string  `json:"resources_omitted,omitempty"`
	// IdempotencyKey is the same for every attempt at the step.
	IdempotencyKey string `json:"idempotency_key"`
	// Traceparent names the attempt's span, if the run is in a trace.
	Traceparent traceparent.Header `json:"traceparent,omitzero"`
	// Secrets is for handlers on other machines; a local program finds its secrets in its environment.
	Secrets map[string]string `json:"secrets,omitempty"`
	// Adapter is set, in place of Handler, for a step that uses a service.
	Adapter *AdapterCall `json:"adapter,omitzero"`
}

// AdapterCall names an operation of an adapter that a module supplies.
type AdapterCall struct {
	Name      string `json:"name"`
	Method    string `json:"method"`
	Operation string `json:"operation"`
}

// Label names the code that is called, for messages.
func (in Input) Label() string {
	if in.Adapter != nil {
		return fmt.Sprintf("Adapter %q", in.Adapter.Name)
	}
	return fmt.Sprintf("Handler %q", in.Handler)
}

// Fail returns a failure that is not retried. The text follows the handler's name.
func (in Input) Fail(format string, args ...any) engine.Result {
	code := CodeFailed
	if in.Adapter != nil {
		code = "ENGINE_ADAPTER_FAILED"
	}
	return engine.Result{Err: fault.New(http.StatusBadGateway, code, "%s %s", in.Label(), fmt.Sprintf(format, args...))}
}

type reply struct {
	Data  jsonx.Raw `json:"data"`
	Warn  *notice   `json:"warn"`
	Abort *notice   `json:"abort"`
	Error *notice   `json:"error"`
}

// notice is written as an object, or as its message alone.
type notice struct {
	Message   string `json:"message"`
	Retryable bool   `json:"retryable"`
}

func (n *notice) UnmarshalJSON(data []byte) error {
	if jsonx.Raw(data).Kind() == '"' {
		return jsonx.Unmarshal(data, &n.Message)
	}
	type plain notice
	return jsonx.Unmarshal(data, (*plain)(n))
}

// text never cuts a message, since redaction would not know the first half of a secret.
func (n *notice) text() string {
	switch {
	case n.Message == "":
		return "(no message)"
	case len(n.Message) > maxMessageBytes:
		return fmt.Sprintf("(a message of %d bytes; the limit is %d KiB)", len(n.Message), maxMessageBytes>>10)
	default:
		return n.Message
	}
}

// Result reads a handler's reply to in. An empty reply is an empty output.
func (in Input) Result(data []byte) engine.Result {
	if len(data) > MaxReplyBytes {
		return in.Fail("replied with more than %d MiB. Return less, or a link to it.", MaxReplyBytes>>20)
	}
	if data = trim(data); utf8.Valid(data) {
		return in.result(data)
	}
	// The code has run, so its reply is not thrown away.
	r := in.result(bytes.ToValidUTF8(data, []byte("\uFFFD")))
	r.Warning = strings.TrimSpace(r.Warning + " " + in.Label() + " replied with bytes that are not UTF-8, which were replaced. Have it write UTF-8.")
	return r
}

func trim(data []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF"))) }

func (in Input) result(data []byte) engine.Result {
	var r reply
	if len(data) > 0 && jsonx.Unmarshal(data, &r) != nil {
		return in.Fail("did not reply with one JSON object of data, warn, abort or error. A command's logs belong on standard error.")
	}
	switch {
	case r.Error != nil:
		result := in.Fail("failed: %s", r.Error.text())
		result.Err.Retryable = r.Error.Retryable
		return result
	case r.Abort != nil:
		return engine.Result{Abort: r.Abort.text()}
	case r.Warn != nil:
		return engine.Result{Output: output(r.Data), Warning: r.Warn.text()}
	case r.Data == nil && hasMembers(data):
		return in.Fail(`replied without data, warn, abort or error. Put the output under "data".`)
	default:
		return engine.Result{Output: output(r.Data)}
	}
}

func hasMembers(object jsonx.Raw) bool {
	for range jsonx.Members(object) {
		return true
	}
	return false
}

// output makes data an object, so that paths can reach into it.
func output(data jsonx.Raw) jsonx.Raw {
	switch {
	case data.Kind() == '{':
		return data
	case data == nil, data.Kind() == 'n':
		return jsonx.Raw("{}")
	default:
		return jsonx.Set(nil, "data", data)
	}
}
