package oauth

import (
	"fmt"
	"strings"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const (
	metadataPath = "/.well-known/oauth-protected-resource"
	mcpPath      = "/mcp"
)

// Metadata returns the RFC 9728 document at path, or nil. There is one for the hub and one for its /mcp.
func (s *Service) Metadata(baseURL, path string) []byte {
	if path != metadataPath && path != metadataPath+mcpPath {
		return nil
	}
	return jsonx.Must(struct {
		Resource string   `json:"resource"`
		Name     string   `json:"resource_name"`
		Servers  []string `json:"authorization_servers"`
		Scopes   []string `json:"scopes_supported,omitempty"`
		Methods  []string `json:"bearer_methods_supported"`
	}{baseURL + path[len(metadataPath):], "Stepwell", []string{s.settings.Issuer}, s.settings.RequestScopes, []string{"header"}})
}

// Challenge returns the WWW-Authenticate header for a refused request to path.
func (s *Service) Challenge(baseURL, path string) string {
	document := baseURL + metadataPath
	if path == mcpPath {
		document += mcpPath
	}
	challenge := fmt.Sprintf("Bearer resource_metadata=%q", document)
	if scopes := s.settings.RequestScopes; len(scopes) > 0 {
		challenge += fmt.Sprintf(", scope=%q", strings.Join(scopes, " "))
	}
	return challenge
}
