// Package signature signs requests by the Standard Webhooks scheme, so that a
// receiver can check them with any of that standard's libraries.
package signature

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// Signer signs with one secret.
type Signer struct{ key *webhooks.Webhook }

// New reads a secret, which is base64 after an optional whsec_.
func New(secret string) (Signer, error) {
	key, err := webhooks.NewWebhook(secret)
	if err != nil {
		return Signer{}, errors.New("the signing secret is not base64; make one with: echo whsec_$(openssl rand -base64 32)")
	}
	return Signer{key}, nil
}

// Header returns the headers that sign body. Every attempt at a message has the same id.
func (s Signer) Header(id string, at time.Time, body []byte) http.Header {
	signed, _ := s.key.Sign(id, at, body) // An HMAC cannot fail.
	header := http.Header{}
	header.Set(webhooks.HeaderWebhookID, id)
	header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(at.Unix(), 10))
	header.Set(webhooks.HeaderWebhookSignature, signed)
	return header
}
