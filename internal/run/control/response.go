package control

import (
	"context"
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpguts"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
)

// ResponseKind is the kind of the errand that tells a response endpoint how its run ended. Its Name is the endpoint's type.
const ResponseKind = "response"

const (
	sealLabel        = "response endpoint"
	maxEndpointBytes = 8 << 10
)

// Endpoint is where to tell of a run's end. A caller gives Config; once checked, it has Sealed in its place.
type Endpoint struct {
	Type   string    `json:"type" required:"true" enum:"http,telegram"`
	Config jsonx.Raw `json:"config,omitzero" doc:"http: url, method, headers, secret. telegram: chatId, threadId, botToken"`
	// Sealed is neither taken from a caller nor shown to one, who could otherwise borrow another's credentials.
	Sealed []byte `json:"-"`
}

// Receiver is an Endpoint's config.
type Receiver struct {
	URL     string            `json:"url,omitzero"`
	Method  string            `json:"method,omitzero"`
	Headers map[string]string `json:"headers,omitempty"`
	Secret  string            `json:"secret,omitzero"`

	// ChatID is a number or a string. BaseURL is that of a Bot API server of the caller's own.
	ChatID   jsonx.Raw `json:"chatId,omitzero"`
	ThreadID int64     `json:"threadId,omitzero"`
	BotToken string    `json:"botToken,omitzero"`
	BaseURL  string    `json:"baseUrl,omitzero"`

	// Trusted says that an admin gave the address. The server sets it.
	Trusted bool `json:"trusted,omitzero"`
}

// response is the Config of a response's errand.
type response struct {
	Sealed []byte `json:"sealed"`
	run.Site
}

// receiver reads the config, or says what is wrong with it without quoting any.
func (e *Endpoint) receiver() (r Receiver, problem string) {
	if len(e.Config) > maxEndpointBytes || jsonx.Unmarshal(e.Config, &r) != nil {
		return r, "config must be an object of at most 8 KiB, with url, method, headers and secret for http, or chatId, threadId and botToken for telegram"
	}
	if e.Type == "telegram" {
		switch {
		case r.ChatID.Kind() != '"' && r.ChatID.Kind() != '0':
			return r, "config.chatId must be a chat's number or @name"
		case r.BaseURL != "" && (r.BotToken == "" || !webURL(r.BaseURL)):
			return r, "config.baseUrl must be an http or https URL, and needs config.botToken"
		}
		return r, ""
	}
	for name, value := range r.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return r, "config.headers has a name or a value that HTTP does not allow"
		}
	}
	switch {
	case !webURL(r.URL):
		return r, "config.url must be an http or https URL"
	case r.Method != "" && r.Method != http.MethodPost && r.Method != http.MethodPut:
		return r, "config.method must be POST or PUT"
	}
	return r, ""
}

func webURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Hostname() != "" && (u.Scheme == "https" || u.Scheme == "http")
}

func inspectResponse(_ context.Context, _ *ops.Call, req Request, n *Negotiation) error {
	if e := req.ResponseEndpoint; e != nil && e.Sealed == nil {
		if _, problem := e.receiver(); problem != "" {
			n.Block("response_endpoint_invalid", "The responseEndpoint is not valid: %s.", problem)
		}
	}
	return nil
}

// Seal returns e, which may be nil, without its Config: that is sealed, or dropped if it is not valid.
func (s *Service) Seal(ctx context.Context, call *ops.Call, e *Endpoint) (*Endpoint, error) {
	if e == nil || e.Sealed != nil {
		return e, nil
	}
	r, problem := e.receiver()
	if problem != "" {
		return &Endpoint{Type: e.Type}, nil
	}
	r.Trusted = call.Caller.Has(ops.Admin)
	sealed, err := s.runs.Secrets.Seal(ctx, sealLabel, string(jsonx.Must(r)))
	return &Endpoint{Type: e.Type, Sealed: sealed}, err
}

// Unseal returns the Receiver in a response errand's config.
func (s *Service) Unseal(ctx context.Context, config jsonx.Raw) (r Receiver, err error) {
	var pinned response
	if err := jsonx.Unmarshal(config, &pinned); err != nil {
		return r, err
	}
	text, err := s.runs.Secrets.Open(ctx, sealLabel, pinned.Sealed)
	if err != nil {
		return r, err
	}
	return r, jsonx.Unmarshal([]byte(text), &r)
}

// request returns the run of a negotiation that is Permitted. Sealing waits until now, as it may create the key.
func (s *Service) request(ctx context.Context, call *ops.Call, n *Negotiation) (run.Request, error) {
	req := n.Run
	e, err := s.Seal(ctx, call, n.Options.ResponseEndpoint)
	if e != nil && err == nil {
		req.Started.FollowUps = append(req.Started.FollowUps, engine.Errand{Kind: ResponseKind, Name: e.Type, Config: jsonx.Must(response{e.Sealed, run.SiteOf(call)})})
	}
	return req, err
}
