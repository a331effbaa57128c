package updates

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/loopback"
)

const (
	maxManifestBytes = 64 << 10
	// CloudFormation takes no larger template from S3.
	maxTemplateBytes = 1 << 20
	downloadTimeout  = 10 * time.Second
)

// ErrDigest reports a template that is not the one that its manifest names.
var ErrDigest = errors.New("the template does not have the manifest's SHA-256 digest")

// Manifest describes a publisher's newest release.
type Manifest struct {
	Version        string `json:"version"`
	Notes          string `json:"notes,omitzero"`
	TemplateURL    string `json:"templateUrl"`
	TemplateSHA256 string `json:"templateSha256"`
}

// Source is the address of a manifest.
type Source string

// Check refuses an address from which a manifest could be altered on its way.
func (s Source) Check() error { return s.admit(string(s)) }

// admit allows plain HTTP on loopback only when the operator's own address is
// there too, so that a remote publisher cannot direct a request to it.
func (s Source) admit(address string) error {
	u, err := url.Parse(address)
	if err != nil || !loopback.OrTLS(u) || loopback.HTTP(u) && !s.plainLoopback() {
		return errors.New("must be an https URL with no password (http only when the manifest is on loopback)")
	}
	return nil
}

func (s Source) plainLoopback() bool {
	u, err := url.Parse(string(s))
	return err == nil && loopback.HTTP(u)
}

// Manifest downloads and checks the manifest.
func (s Source) Manifest(ctx context.Context) (*Manifest, error) {
	body, err := s.download(ctx, string(s), maxManifestBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot download the release manifest: %w", err)
	}
	var m Manifest
	if jsonx.Unmarshal(body, &m) != nil {
		return nil, errors.New("the release manifest must be a JSON object with the strings version, templateUrl and templateSha256")
	}
	if v := prefixed(m.Version); !semver.IsValid(v) || semver.Canonical(v)+semver.Build(v) != v {
		return nil, fmt.Errorf("the release manifest's version is %.64q; it must be a semantic version such as 1.4.0", m.Version)
	}
	if err := s.admit(m.TemplateURL); err != nil {
		return nil, fmt.Errorf("the release manifest's templateUrl %w", err)
	}
	sum, err := hex.DecodeString(m.TemplateSHA256)
	if err != nil || len(sum) != sha256.Size {
		return nil, errors.New("the release manifest's templateSha256 must be 64 hex digits")
	}
	m.TemplateSHA256 = hex.EncodeToString(sum)
	return &m, nil
}

// Template downloads the manifest's template. It returns ErrDigest for any other bytes.
func (s Source) Template(ctx context.Context, m *Manifest) ([]byte, error) {
	body, err := s.download(ctx, m.TemplateURL, maxTemplateBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot download the template: %w", err)
	}
	if digest.Of(body) != m.TemplateSHA256 {
		return nil, ErrDigest
	}
	return body, nil
}

func (s Source) download(ctx context.Context, address string, limit int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	return httpcall.Client{Follow: func(next, _ *http.Request) error {
		if err := s.admit(next.URL.String()); err != nil {
			return fmt.Errorf("a redirect %w", err)
		}
		return nil
	}}.Get(ctx, address, limit)
}

// Compare orders two semantic versions, with or without a leading v. Anything else comes before them all.
func Compare(a, b string) int { return semver.Compare(prefixed(a), prefixed(b)) }

func prefixed(version string) string { return "v" + strings.TrimPrefix(version, "v") }
