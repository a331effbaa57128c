package testkit

import (
	"testing"
)

// Mint creates a token and returns its value. Without scopes it has the default ones.
func (h *Hub) Mint(t testing.TB, name string, scopes ...string) (token string) {
	t.Helper()
	reply := h.As(OwnerToken).Do(t, "create_token", struct {
		Name   string   `json:"name"`
		Scopes []string `json:"scopes,omitempty"`
	}{name, scopes})
	if token = reply.Get("token.token").Str; token == "" {
		t.Fatalf("create_token: %s", reply.Raw)
	}
	return token
}
