package mcptool

import (
	"net/http"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

type result struct {
	Type       string      `json:"resultType"`
	Structured jsonx.Raw   `json:"structuredContent"`
	IsError    bool        `json:"isError"`
	Content    []jsonx.Raw `json:"content"`
}

func (s *server) output(tool string, raw jsonx.Raw) (jsonx.Raw, error) {
	var r result
	if raw.Kind() != '{' || jsonx.Unmarshal(raw, &r) != nil {
		return nil, httpcall.Invalid(tool, "the server's reply is not a tool's result")
	}
	var texts []string
	var others []jsonx.Raw
	for _, part := range r.Content {
		if gjson.GetBytes(part, "type").Str == "text" {
			texts = append(texts, gjson.GetBytes(part, "text").Str)
		} else {
			others = append(others, part)
		}
	}
	text, value := strings.Join(texts, "\n"), r.Structured
	switch {
	case r.IsError:
		return nil, fault.New(http.StatusBadGateway, "ADAPTER_REQUEST_FAILED", "%s: the tool reported an error: %s", tool, s.quote(text))
	case r.Type != "" && r.Type != "complete":
		return nil, fault.New(http.StatusBadGateway, "ADAPTER_OP_UNSUPPORTED",
			"%s: the tool asks for more input or answers later, which a step cannot follow. Pass all that it needs in the params.", tool)
	case value.Kind() == '{', value.Kind() == '[':
		return jsonx.Marshal(value)
	case value != nil && value.Kind() != 'n':
		return jsonx.Object(jsonx.Pair{Name: "data", Value: value}), nil
	}
	if value = jsonx.Raw(text); (value.Kind() == '{' || value.Kind() == '[') && value.IsValid() {
		return jsonx.Marshal(value)
	}
	return jsonx.Marshal(struct {
		Text    string      `json:"text"`
		Content []jsonx.Raw `json:"content,omitempty"`
	}{text, others})
}

// refusal words a JSON-RPC error.
func (s *server) refusal(tool string, code int, message string) error {
	err := fault.New(http.StatusBadGateway, "ADAPTER_REQUEST_FAILED", "%s: the server refused the call with JSON-RPC error %d: %s", tool, code, s.quote(message))
	switch code {
	case mcp.INVALID_PARAMS:
		return adapter.BadParams("%s. Check the step's operation and params.", err.Message)
	case mcp.METHOD_NOT_FOUND:
		return err.Coded("ADAPTER_OP_UNSUPPORTED")
	default:
		return err
	}
}

func (s *server) quote(text string) string {
	return httpcall.CredentialsOf(s.address, s.header).Quote(text)
}
