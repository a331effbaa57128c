package app

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/stepwell/stepwell/internal/access/oauth"
	"github.com/stepwell/stepwell/internal/access/tokens"
	"github.com/stepwell/stepwell/internal/connect/model"
	"github.com/stepwell/stepwell/internal/hub/updates"
	"github.com/stepwell/stepwell/internal/work/traces"
)

// Settings is what the environment says. docs/reference/cli.md lists the variables.
type Settings struct {
	// TokenSHA256 is the hex digest of the owner's token, or empty. The token itself is not kept.
	TokenSHA256 string
	Dev         bool
	// Home is the data folder; empty means ~/.stepwell.
	Home string
	// Table, Bucket and QueueURL are all set, or none is.
	Table, Bucket, QueueURL string
	// KeyParameter names the key in SSM; empty means the one named after Table.
	KeyParameter string
	// BucketLinkURL is S3's address for those who follow links, where it is not this process's.
	BucketLinkURL         string
	AllowedOrigins        []string
	PublicURL             string
	HubURL, HubToken      string
	ArtifactInlineByteCap int
	// Model is nil unless the operator chose one. ModelKey is never read on AWS, where only the secret store holds keys.
	Model    *model.Choice
	ModelKey string
	// OwnURL is the stack's endpoint or the server's own address, for links that no request led to.
	OwnURL string
	// Updates says where releases are, and whether the stack may install one.
	Updates updates.Settings
	OAuth   oauth.Settings
	Traces  traces.Settings
}

// OnAWS reports whether the data is in DynamoDB, S3 and SQS.
func (s Settings) OnAWS() bool { return s.Table != "" }

// ReadSettings parses the environment, and lists every bad value in one error.
func ReadSettings(getenv func(string) string) (Settings, error) {
	env := &environment{getenv: getenv}
	s := Settings{
		TokenSHA256:           env.digest(),
		Dev:                   env.flag("STEPWELL_DEV", "REALM_DEV"),
		Home:                  env.text("STEPWELL_HOME"),
		Table:                 env.text("STEPWELL_TABLE"),
		Bucket:                env.text("STEPWELL_BUCKET"),
		QueueURL:              env.address("STEPWELL_QUEUE_URL"),
		KeyParameter:          env.text("STEPWELL_KEY_PARAMETER"),
		BucketLinkURL:         env.address("STEPWELL_BUCKET_LINK_URL"),
		AllowedOrigins:        env.origins("STEPWELL_ALLOWED_ORIGINS"),
		PublicURL:             env.address("STEPWELL_PUBLIC_URL"),
		OwnURL:                env.address("STEPWELL_OWN_URL"),
		HubURL:                env.text("STEPWELL_HUB_URL", "RUNYARD_HUB_URL", "SMITHERS_HUB_URL", "HUB_URL"),
		HubToken:              env.text("STEPWELL_HUB_TOKEN", "RUNYARD_HUB_TOKEN", "SMITHERS_HUB_TOKEN", "HUB_TOKEN"),
		ArtifactInlineByteCap: env.count(64<<10, "STEPWELL_ARTIFACT_INLINE_BYTE_CAP", "RUNYARD_MCP_ARTIFACT_INLINE_BYTE_CAP"),
	}
	if s.Model = env.model(); s.Model != nil && s.Model.KeyName() != "" && !s.OnAWS() {
		s.ModelKey = env.text(s.Model.KeyName())
	}
	s.Updates, s.OAuth = env.updates(), env.oauth()
	s.Traces = traces.ReadSettings(getenv)
	env.together("STEPWELL_TABLE", "STEPWELL_BUCKET", "STEPWELL_QUEUE_URL")
	return s, errors.Join(env.problems...)
}

type environment struct {
	getenv   func(string) string
	problems []error
}

func (e *environment) fail(format string, args ...any) {
	e.problems = append(e.problems, fmt.Errorf(format, args...))
}

// first returns the first of the variables that is not blank.
func (e *environment) first(names []string) (name, value string) {
	for _, name := range names {
		if value := strings.TrimSpace(e.getenv(name)); value != "" {
			return name, value
		}
	}
	return "", ""
}

func (e *environment) text(names ...string) string {
	_, value := e.first(names)
	return value
}

func (e *environment) flag(names ...string) bool {
	name, value := e.first(names)
	on, err := strconv.ParseBool(value)
	if value != "" && err != nil {
		e.fail("%s is %q; set it to 1 or 0", name, value)
	}
	return on
}

func (e *environment) count(fallback int, names ...string) int {
	name, value := e.first(names)
	if value == "" {
		return fallback
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < 0 {
		e.fail("%s is %q; set it to a whole number, 0 or more", name, value)
	}
	return n
}

func (e *environment) digest() string {
	digest := strings.ToLower(e.text("STEPWELL_TOKEN_SHA256"))
	name, token := e.first([]string{"STEPWELL_TOKEN", "REALM_SERVE_TOKEN"})
	if token == "" {
		return digest
	}
	if digest != "" && digest != tokens.Digest(token) {
		e.fail("STEPWELL_TOKEN_SHA256 is not the digest of %s; unset one of them", name)
	}
	return tokens.Digest(token)
}

func (e *environment) model() *model.Choice {
	name := e.text("STEPWELL_MODEL")
	if name == "" {
		return nil
	}
	choice, err := model.Parse(name)
	if err != nil {
		e.fail("STEPWELL_MODEL is %q; %w", name, err)
		return nil
	}
	choice.URL = e.address("STEPWELL_MODEL_URL")
	if price := e.text("STEPWELL_MODEL_PRICE"); price != "" {
		if choice.Price, err = model.ParsePrice(price); err != nil {
			e.fail("STEPWELL_MODEL_PRICE is %q; %w", price, err)
		}
	}
	// Zero stands for the default.
	choice.MaxTokens = cmp.Or(int64(e.count(0, "STEPWELL_MODEL_MAX_TOKENS")), choice.MaxTokens)
	return choice
}

func (e *environment) updates() updates.Settings {
	s := updates.Settings{
		Source:    updates.Source(e.text("STEPWELL_UPDATE_URL")),
		StackID:   e.text("STEPWELL_UPDATE_STACK"),
		RoleARN:   e.text("STEPWELL_UPDATE_ROLE"),
		BucketURL: e.address("STEPWELL_UPDATE_BUCKET_URL"),
	}
	if err := s.Source.Check(); s.Source != "" && err != nil {
		e.fail("STEPWELL_UPDATE_URL %w", err)
	}
	return s
}

func (e *environment) oauth() oauth.Settings {
	s := oauth.Settings{
		Issuer:    e.text("STEPWELL_OIDC_ISSUER"),
		NameClaim: e.text("STEPWELL_OIDC_NAME_CLAIM"),
	}
	if s.Issuer == "" {
		return oauth.Settings{}
	}
	s.Audiences, s.RequestScopes = e.list("STEPWELL_OIDC_AUDIENCE"), e.list("STEPWELL_OIDC_REQUEST_SCOPES")
	err := oauth.CheckAddress(s.Issuer)
	if err != nil {
		e.fail("STEPWELL_OIDC_ISSUER %w", err)
	}
	if s.Grants, err = oauth.ParseGrants(cmp.Or(e.text("STEPWELL_OIDC_GRANTS"), oauth.DefaultGrants)); err != nil {
		e.fail("STEPWELL_OIDC_GRANTS %w", err)
	}
	return s
}

// list splits at commas and spaces.
func (e *environment) list(name string) []string {
	return strings.Fields(strings.ReplaceAll(e.text(name), ",", " "))
}

// address leaves a bad value out of its message, since it may hold a password.
func (e *environment) address(name string) string {
	value := e.text(name)
	if value != "" && webURL(value) == nil {
		e.fail("%s must be an http or https URL with no password, query or fragment", name)
	}
	return strings.TrimRight(value, "/")
}

func (e *environment) origins(name string) (origins []string) {
	for _, origin := range e.list(name) {
		origin = strings.TrimSuffix(origin, "/")
		if u := webURL(origin); u == nil || u.Path != "" || strings.Contains(u.Host, "*") {
			e.fail("%s holds %q; list exact origins such as https://app.example.com, separated by commas", name, origin)
		}
		origins = append(origins, origin)
	}
	return origins
}

func (e *environment) together(names ...string) {
	var missing []string
	for _, name := range names {
		if e.text(name) == "" {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 && len(missing) < len(names) {
		e.fail("set all of %s to use AWS, or none to use the local store; not set: %s",
			strings.Join(names, ", "), strings.Join(missing, ", "))
	}
}

// webURL returns nil unless text is an address that a path can be appended to.
func webURL(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, "?#") {
		return nil
	}
	return u
}
