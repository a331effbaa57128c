package httpapi

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/singleflight"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/fault"
)

const (
	tokenLabel = "The request for an access token"
	// tokenTime bounds that request, which outlives the step that began it because others may be waiting for it.
	tokenTime = 30 * time.Second
)

// client is the auth setting for OAuth's client credentials grant (RFC 6749, 4.4).
type client struct {
	TokenURL string            `json:"token_url"`
	ID       string            `json:"client_id"`
	Secret   string            `json:"client_secret"`
	Scopes   []string          `json:"scopes"`
	Params   map[string]string `json:"params"`
}

// tokens gets access tokens, and keeps the latest in memory alone.
type tokens struct {
	config   clientcredentials.Config
	address  *url.URL
	latest   atomic.Pointer[token]
	fetching singleflight.Group
}

type token struct {
	*oauth2.Token
	// hide knows this token, the one before it, and the client's secret.
	hide *secrets.Redactor
}

func (c client) tokens() (*tokens, error) {
	address, err := httpcall.ParseAddress("http", "auth.token_url", c.TokenURL)
	if err != nil {
		return nil, err
	}
	id, secret, params := strings.TrimSpace(c.ID), strings.TrimSpace(c.Secret), url.Values{}
	if id == "" || secret == "" {
		return nil, adapter.BadConfig("http", "auth.type oauth2 needs auth.client_id and auth.client_secret")
	}
	for name, value := range c.Params {
		params.Set(name, value)
	}
	if params.Has("scope") && len(c.Scopes) > 0 {
		return nil, adapter.BadConfig("http", "auth.params.scope repeats auth.scopes")
	}
	return &tokens{address: address, config: clientcredentials.Config{ClientID: id, ClientSecret: secret, TokenURL: c.TokenURL, Scopes: c.Scopes, EndpointParams: params}}, nil
}

// other returns a token that has not expired, and is not the one that was refused, which may be nil. Calls at once share one request.
func (t *tokens) other(ctx context.Context, refused *token) (*token, error) {
	usable := func(k *token) bool { return k != nil && k != refused && k.Valid() }
	if latest := t.latest.Load(); usable(latest) {
		return latest, nil
	}
	fetched := t.fetching.DoChan("", func() (any, error) {
		if latest := t.latest.Load(); usable(latest) {
			return latest, nil
		}
		return t.fetch(context.WithoutCancel(ctx))
	})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-fetched:
		k, _ := result.Val.(*token)
		return k, result.Err
	}
}

func (t *tokens) fetch(ctx context.Context) (*token, error) {
	ctx, cancel := context.WithTimeout(ctx, tokenTime)
	defer cancel()
	// The client follows no redirect, which would take the secret along.
	got, err := t.config.Token(context.WithValue(ctx, oauth2.HTTPClient, httpcall.Client{}.Over(httpcall.Unpooled)))
	if err != nil || !httpguts.ValidHeaderFieldValue(got.AccessToken) {
		return nil, t.failure(err)
	}
	hidden := []string{got.AccessToken, t.config.ClientSecret}
	if before := t.latest.Load(); before != nil {
		hidden = append(hidden, before.AccessToken)
	}
	k := &token{got, secrets.NewRedactor(hidden...)}
	t.latest.Store(k)
	return k, nil
}

// failure never passes on the library's words, which quote the reply and the address.
func (t *tokens) failure(err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		reason := secrets.NewRedactor(t.config.ClientSecret).Text(refusal.ErrorCode + " " + refusal.ErrorDescription)
		reason = httpcall.CredentialsOf(t.address, refusal.Response.Request.Header).Quote(reason)
		reply := httpcall.Reply{Label: tokenLabel, Status: refusal.Response.StatusCode, Header: refusal.Response.Header}
		if reply.Status >= http.StatusInternalServerError || reply.Status == http.StatusTooManyRequests {
			return reply.Err(reason)
		}
		return fault.New(http.StatusBadGateway, "SERVICE_AUTH_FAILED", "%s was refused with HTTP %s. Check the adapter's auth. The step's own request was not performed.",
			tokenLabel, strings.TrimSpace(strconv.Itoa(reply.Status)+" "+reason))
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		return fault.New(http.StatusBadGateway, "NETWORK_UNREACHABLE", "%s cannot reach %s. Check auth.token_url and the network.", tokenLabel, t.address.Host).Retry(0)
	}
	return httpcall.Invalid(tokenLabel, "the reply holds no usable token. Check auth.token_url")
}
