package oauth

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/access/tokens"
	"github.com/stepwell/stepwell/internal/core/loopback"
	"github.com/stepwell/stepwell/internal/ops"
)

// DefaultGrants lets a client drive runs, and no more, if the issuer gave it the scope stepwell.
const DefaultGrants = "mcp:scope=stepwell"

// Settings is what the operator says about the issuer.
type Settings struct {
	// Issuer is compared with a token's iss exactly. Empty means no OAuth.
	Issuer string
	// Audiences are the values of aud that mean this hub; none means its own address.
	Audiences []string
	Grants    []Grant
	// NameClaim holds the identity; empty means sub.
	NameClaim string
	// RequestScopes are what clients are told to ask the issuer for; none means the scopes that Grants name.
	RequestScopes []string
}

// Grant gives Scope to a token whose Claim is Value, or lists it.
type Grant struct {
	Scope        ops.Scope
	Claim, Value string
}

// ParseGrants reads SCOPE:CLAIM=VALUE rules, separated by commas. A claim and a value may hold colons.
func ParseGrants(text string) (grants []Grant, err error) {
	for rule := range strings.SplitSeq(text, ",") {
		scope, condition, _ := strings.Cut(rule, ":")
		claim, value, _ := strings.Cut(condition, "=")
		g := Grant{ops.Scope(strings.TrimSpace(scope)), strings.TrimSpace(claim), strings.TrimSpace(value)}
		if !tokens.IsScope(g.Scope) || g.Claim == "" || g.Value == "" {
			return nil, fmt.Errorf("holds %q; write each rule as SCOPE:CLAIM=VALUE with a scope of Stepwell's, such as approvals:groups=leads", rule)
		}
		grants = append(grants, g)
	}
	return grants, nil
}

func (g Grant) matches(claims gjson.Result) bool {
	found := claim(claims, g.Claim)
	if g.Claim == "scope" {
		if !found.Exists() {
			found = claims.Get("scp")
		}
		// Only scopes come as words in one string: a group named "not admins" is not "admins".
		if found.Type == gjson.String {
			return slices.Contains(strings.Fields(found.Str), g.Value)
		}
	}
	return slices.ContainsFunc(found.Array(), func(v gjson.Result) bool { return v.String() == g.Value })
}

// claim finds a claim by its whole name, which may be a URL, or else by a path with dots.
func claim(claims gjson.Result, name string) gjson.Result {
	if name == "email" && !claims.Get("email_verified").Bool() {
		return gjson.Result{} // Many issuers let people type any address.
	}
	if found := claims.Get(gjson.Escape(name)); found.Exists() {
		return found
	}
	for part := range strings.SplitSeq(name, ".") {
		if !claims.IsObject() {
			return gjson.Result{}
		}
		claims = claims.Get(gjson.Escape(part))
	}
	return claims
}

// CheckAddress refuses an address from which keys could be changed on their way.
func CheckAddress(address string) error {
	if u, err := url.Parse(address); err == nil && loopback.OrTLS(u) {
		return nil
	}
	return errors.New("must be an https URL with no password (http only on loopback)")
}
