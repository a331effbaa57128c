// Package slack is the slack adapter, which posts to an incoming webhook.
package slack

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const operation = "post_message"

type webhook struct {
	// address is a credential: whoever has it can post.
	address *url.URL
	markup  bool
}

type message struct {
	Text   string    `json:"text"`
	Blocks jsonx.Raw `json:"blocks,omitzero"`
}

// New returns the adapter for a config whose secrets are expanded.
func New(raw jsonx.Raw) (adapter.Adapter, error) {
	var c struct {
		WebhookURL string `json:"webhook_url"`
		Markup     bool   `json:"markup"`
	}
	if err := adapter.DecodeConfig("slack", raw, &c, "webhook_url and markup"); err != nil {
		return nil, err
	}
	address, err := httpcall.ParseAddress("slack", "webhook_url", strings.TrimSpace(c.WebhookURL))
	if err != nil {
		return nil, err
	}
	return &webhook{address, c.Markup}, nil
}

func (*webhook) ReadOnly(adapter.Request) bool { return false }

func (w *webhook) Call(ctx context.Context, req adapter.Request) (jsonx.Raw, error) {
	if req.Method != adapter.Create || req.Operation != operation {
		return nil, adapter.UnknownOperation("slack", req, "create "+operation)
	}
	m, err := w.compose(req.Params)
	if err != nil {
		return nil, err
	}
	reply, err := httpcall.Do(ctx, httpcall.Request{Label: operation, Method: http.MethodPost, URL: w.address, Body: jsonx.Must(m), Write: true})
	if err == nil {
		err = reply.Err(reason(reply.Body))
	}
	if err == nil {
		return jsonx.Raw(`{"ok":true}`), nil
	}
	if known := fault.As(err); known != nil && (reply == nil || reply.Status != http.StatusTooManyRequests) {
		known.Code, known.Message = "ADAPTER_REQUEST_FAILED", strings.ReplaceAll(known.Message, "base_url", "webhook_url")
	}
	return nil, err
}

func (w *webhook) compose(params jsonx.Raw) (m message, err error) {
	if jsonx.Unmarshal(params, &m) != nil || m.Text == "" {
		return m, adapter.BadParams("%s needs the param text, a string that is not empty.", operation)
	}
	if m.Blocks.Kind() == 'n' {
		m.Blocks = nil
	}
	if m.Blocks != nil && m.Blocks.Kind() != '[' {
		return m, adapter.BadParams("%s: the param blocks must be a list.", operation)
	}
	if !w.markup {
		m.Text = Escape(m.Text)
		m.Blocks, err = inert(m.Blocks, 0)
	}
	return m, err
}

// reason returns the one word, such as channel_is_archived, that Slack refuses
// with. Any other body may be a proxy's, and quote the address.
func reason(body []byte) string {
	if word := strings.TrimSpace(string(body)); strings.Trim(word, "abcdefghijklmnopqrstuvwxyz_") == "" {
		return word
	}
	return ""
}
