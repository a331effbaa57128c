// Package updatestest stands in for a release's publisher and for CloudFormation, on loopback.
package updatestest

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/hub/updates"
)

// What Enable tells a hub about itself.
const (
	Running   = "1.9.0"
	StackID   = "arn:aws:cloudformation:us-east-1:000000000000:stack/stepwell/1"
	RoleARN   = "arn:aws:iam::000000000000:role/stepwell-UpdateRole"
	BucketURL = "https://bucket.invalid"
)

// Template keeps the parameter Kept, adds Added and lacks Dropped.
const Template = `
Transform: AWS::Serverless-2016-10-31
Parameters:
  Kept: {Type: String, NoEcho: true}
  Added: {Type: String, Default: ""}
Resources:
  Topic: {Type: AWS::SNS::Topic, Properties: {TopicName: !Ref Kept}}
`

// Publisher serves a manifest and its template.
type Publisher struct {
	Source updates.Source
	// Manifest and Template are the two bodies; nil answers 503.
	Manifest, Template atomic.Pointer[string]
	Requests           atomic.Int64

	url string
}

// NewPublisher publishes Template as version 1.10.0.
func NewPublisher(t testing.TB) *Publisher {
	p := &Publisher{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.Requests.Add(1)
		body := p.Manifest.Load()
		if r.URL.Path == "/template" {
			body = p.Template.Load()
		}
		if body == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, *body) // A client hangs up on a body that is too large.
	}))
	t.Cleanup(server.Close)
	p.url, p.Source = server.URL, updates.Source(server.URL+"/manifest")
	p.Publish("1.10.0", Template)
	return p
}

// Publish replaces the release.
func (p *Publisher) Publish(version, template string) {
	p.Template.Store(&template)
	p.Manifest.Store(new(string(jsonx.Must(updates.Manifest{
		Version: version, Notes: "Notes on " + version, TemplateURL: p.url + "/template",
		TemplateSHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(template))),
	}))))
}

// Enable makes s, before its first call, the service of a stack that runs Running and may update itself.
func Enable(t testing.TB, s *updates.Service) *Publisher {
	p := NewPublisher(t)
	s.Settings = updates.Settings{Source: p.Source, StackID: StackID, RoleARN: RoleARN, BucketURL: BucketURL}
	s.Version, s.OnAWS = Running, true
	return p
}
