package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

// maxReplyBytes leaves room for headers within Lambda's 6 MiB. It holds on every transport, so that they behave alike.
const maxReplyBytes = 6_000_000

// serverError is JSON-RPC's code for a failure that has no code of its own.
const serverError = -32000

// answer is a reply to a message or a batch, with the status that HTTP gives it. A notification's has no body.
type answer struct {
	status int
	body   []byte
}

// payloadSize is the size of JSON once Lambda has wrapped it in a string.
func payloadSize(body []byte) int {
	return len(body) + bytes.Count(body, []byte(`"`)) + bytes.Count(body, []byte(`\`))
}

func (m *message) encode(response mcp.JSONRPCMessage) answer {
	switch response := response.(type) {
	case nil:
		return answer{status: http.StatusAccepted}
	case mcp.JSONRPCError:
		return m.refuse(response.Error.Code, response.Error.Message, response.Error.Data)
	case mcp.JSONRPCResponse:
		if result, ok := response.Result.(*mcp.CallToolResult); ok && !result.NeedsInput() {
			return m.toolResult(result)
		}
	}
	// mcp-go's types are written for encoding/json.
	body, err := json.Marshal(response)
	if err != nil {
		return m.refuse(mcp.INTERNAL_ERROR, "The reply could not be encoded.", nil)
	}
	return answer{http.StatusOK, body}
}

// toolResult writes m.result twice, as text and as structured content: clients show one or the other.
func (m *message) toolResult(result *mcp.CallToolResult) answer {
	body := make([]byte, 0, 256+len(m.id)+len(m.result)*5/2)
	body = append(body, `{"jsonrpc":"2.0","id":`...)
	body = append(body, m.id...)
	body = append(body, `,"result":{"content":[{"type":"text","text":`...)
	body, _ = jsontext.AppendQuote(body, m.result) // Its only error is for bad UTF-8, which it has replaced.
	body = append(body, `}],"structuredContent":`...)
	body = append(body, m.result...)
	if result.IsError {
		body = append(body, `,"isError":true`...)
	}
	if result.ResultType != "" {
		decoration := jsonx.Must(struct {
			ResultType mcp.ResultType `json:"resultType"`
			Meta       *mcp.Meta      `json:"_meta,omitzero"`
		}{result.ResultType, result.Meta})
		body = append(append(body, ','), decoration[1:len(decoration)-1]...)
	}
	return answer{http.StatusOK, escapeLineBreaks(append(body, "}}"...))}
}

// escapeLineBreaks protects clients that split lines at Unicode's line breaks too.
func escapeLineBreaks(body []byte) []byte {
	for _, pair := range [...][2]string{{"\u0085", `\u0085`}, {"\u2028", `\u2028`}, {"\u2029", `\u2029`}} {
		if bytes.Contains(body, []byte(pair[0])) {
			body = bytes.ReplaceAll(body, []byte(pair[0]), []byte(pair[1]))
		}
	}
	return body
}

func (m *message) refuse(code int, text string, data any) answer {
	if m.id == "" && m.method != "" && code == mcp.METHOD_NOT_FOUND {
		return answer{status: http.StatusAccepted} // A notification gets no reply, even when nothing takes it.
	}
	return answer{m.errorStatus(code), rpcError(m.id, code, text, data)}
}

// errorStatus is 200 for an error that a request earned by what it asked. From
// 2026-07-28 on, more of the errors about its form have a status of their own.
func (m *message) errorStatus(code int) int {
	switch code {
	case mcp.PARSE_ERROR, mcp.INVALID_REQUEST, mcp.HEADER_MISMATCH, mcp.UNSUPPORTED_PROTOCOL_VERSION:
		return http.StatusBadRequest
	case mcp.INVALID_PARAMS:
		if m.modern() && m.tool == "" {
			return http.StatusBadRequest
		}
	case mcp.METHOD_NOT_FOUND:
		if m.modern() {
			return http.StatusNotFound
		}
	}
	return http.StatusOK
}

// tooLarge stands in for a reply that cannot be sent.
func (m *message) tooLarge() answer {
	failure := fault.TooLarge("The call ran, but its reply does not fit in 6 MB. " +
		"Ask for less, such as a smaller page or one step's output, and outside a batch.").Coded("reply_too_large")
	if m.result == nil {
		return m.fail(failure)
	}
	m.result = ops.ErrorBody(failure)
	result := &mcp.CallToolResult{IsError: true}
	if mcp.IsModernProtocol(m.metaVersion()) {
		result.ResultType = mcp.ResultTypeComplete
	}
	return m.toolResult(result)
}

func (m *message) fail(failure *fault.Error) answer {
	return m.refuse(serverError, failure.Message, ops.ErrorBody(failure))
}

// rpcError takes id as raw JSON; empty means null.
func rpcError(id string, code int, text string, data any) []byte {
	type details struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
		Data    any    `json:"data,omitempty"`
	}
	return escapeLineBreaks(jsonx.Must(struct {
		JSONRPC string    `json:"jsonrpc"`
		Error   details   `json:"error"`
		ID      jsonx.Raw `json:"id"`
	}{mcp.JSONRPC_VERSION, details{code, text, data}, jsonx.Raw(cmp.Or(id, "null"))}))
}
