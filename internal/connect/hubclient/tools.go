package hubclient

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

// WithKey adds an idempotency key to the arguments of a write that has none, and
// reports whether the call is then safe to repeat. op is nil for a tool that only the hub knows.
func WithKey(op *ops.Operation, args jsonx.Raw) (keyed jsonx.Raw, repeatable bool) {
	if op == nil || !op.Writes() {
		return args, op != nil
	}
	key, ok := op.Argument(ops.KeyArgument)
	if !ok {
		return args, op.Idempotent
	}
	given := gjson.ParseBytes(args)
	if !given.IsObject() && given.Type != gjson.Null {
		return args, false
	}
	members := []string{`"` + key.Name + `":"` + uuid.NewString() + `"`}
	for name, value := range given.ForEach {
		argument, _ := op.Argument(name.Str)
		switch {
		case !given.IsObject():
		case argument.Name != key.Name:
			members = append(members, name.Raw+":"+value.Raw)
		case value.Type != gjson.Null && value.Raw != `""`:
			return args, true
		}
	}
	return jsonx.Raw("{" + strings.Join(members, ",") + "}"), true
}

// ToolResult is what a tool answered.
type ToolResult struct {
	// Reply is a JSON object. With IsError it has the form of ops.ErrorBody.
	Reply   jsonx.Raw
	IsError bool
}

// Failure is the refusal in an error result, or nil. Its Details are the whole reply.
func (r ToolResult) Failure() *fault.Error {
	if !r.IsError {
		return nil
	}
	return refusal(int(gjson.GetBytes(r.Reply, "status").Int()), r.Reply)
}

// CallTool calls a tool over MCP. A write gets a key as by WithKey, and a call that is safe to
// repeat is tried again after a transient failure. A call that MCP itself refuses is an error.
func (c *Client) CallTool(ctx context.Context, op *ops.Operation, name string, args jsonx.Raw) (result ToolResult, err error) {
	args, repeatable := WithKey(op, args)
	if len(bytes.TrimSpace(args)) == 0 {
		args = jsonx.Raw("{}")
	}
	params := slices.Concat([]byte(`{"name":`), jsonx.Must(name), []byte(`,"arguments":`), args, []byte("}"))
	try := func() error {
		var answer gjson.Result
		if answer, err = c.rpc(ctx, "/mcp", "tools/call", params); err != nil {
			return err
		}
		reply := answer.Get("structuredContent")
		if !reply.IsObject() {
			err = c.notAHub()
			return err
		}
		result = ToolResult{jsonx.Raw(reply.Raw), answer.Get("isError").Bool()}
		if failure := result.Failure(); failure != nil {
			return failure
		}
		return nil
	}
	// The last try has left its outcome in result and err.
	if repeatable {
		_ = retry(ctx, try)
	} else {
		_ = try()
	}
	return result, err
}

// ListTools returns the array of tools that the hub offers this token: the core ones and those of the toolsets.
func (c *Client) ListTools(ctx context.Context, toolsets []string) (tools jsonx.Raw, err error) {
	path := "/mcp"
	if len(toolsets) > 0 {
		path += "?" + url.Values{"toolsets": {strings.Join(toolsets, ",")}}.Encode()
	}
	err = retry(ctx, func() error {
		result, err := c.rpc(ctx, path, "tools/list", []byte("{}"))
		if err == nil && !result.Get("tools").IsArray() {
			return c.notAHub()
		}
		tools = jsonx.Raw(result.Get("tools").Raw)
		return err
	})
	return tools, err
}

// rpc makes one JSON-RPC request. A hub keeps no sessions, so it needs no handshake.
func (c *Client) rpc(ctx context.Context, path, method string, params []byte) (gjson.Result, error) {
	body := slices.Concat([]byte(`{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":`), params, []byte("}"))
	if len(body) > MaxBody {
		return gjson.Result{}, fault.TooLarge("The request has %d bytes, and a hub takes %d.", len(body), MaxBody)
	}
	response, err := c.Send(ctx, http.MethodPost, path, http.Header{"Accept": {"application/json, text/event-stream"}}, body)
	if err != nil {
		return gjson.Result{}, err
	}
	message := gjson.ParseBytes(response.Body)
	switch failure := message.Get("error"); {
	case response.Status != http.StatusOK:
		return message, refusal(response.Status, response.Body)
	case !gjson.ValidBytes(response.Body) || !message.Get("jsonrpc").Exists():
		return message, c.notAHub()
	case failure.Exists():
		refused := fault.Invalid("%s", failure.Get("message").Str).Coded(ops.CodeInvalidArguments)
		if data := failure.Get("data"); data.IsObject() {
			refused.Details = jsonx.Raw(data.Raw)
		}
		return message, refused
	}
	return message.Get("result"), nil
}
