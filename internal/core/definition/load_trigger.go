package definition

import (
	"cmp"
	"strings"

	"github.com/stepwell/stepwell/internal/core/shorten"
)

const (
	maxTriggerFilters    = 8
	defaultMaxAgeSeconds = 300
	defaultDedupMinutes  = 60
	maxDedupMinutes      = 7 * 24 * 60
)

func (l *loader) trigger(b block) *Trigger {
	if !b.present() {
		return nil
	}
	b.allow(codeKey, "type", "path", "auth", "filter", "dedup", "params_map")
	b.require("type", "auth")
	path := b.text("path")
	if strings.ContainsAny(path, "?# \t\r\n") {
		b.refuse("path", codeValue, "must be the path of a URL, such as /orders")
	}
	t := &Trigger{
		Type:   b.oneOf("type", "webhook"),
		Path:   "/" + strings.TrimPrefix(cmp.Or(path, l.def.ID), "/"),
		Auth:   readTriggerAuth(b.child("auth")),
		Filter: readTriggerFilters(b.child("filter")),
	}
	if n := b.get("dedup"); n != nil && n.literal != "false" {
		t.Dedup = readTriggerDedup(b.child("dedup"))
	}
	params := b.child("params_map")
	for _, e := range params.entries() {
		params.only(e).require(e.key)
		t.ParamsMap = append(t.ParamsMap, TriggerParam{e.key, requestPath(params.only(e), e.key)})
	}
	return t
}

func readTriggerAuth(b block) TriggerAuth {
	b.require("mode")
	a := TriggerAuth{Mode: b.oneOf("mode", "none", "shared_secret", "github", "stripe", "hmac")}
	var required, optional []string
	switch a.Mode {
	case "":
		return a
	case "shared_secret":
		required = []string{"secret_from", "header"}
	case "github":
		required = []string{"secret_from"}
	case "stripe":
		required, optional = []string{"secret_from"}, []string{"max_age_seconds"}
		a.MaxAgeSeconds = defaultMaxAgeSeconds
	case "hmac":
		required, optional = []string{"secret_from", "header"}, []string{"algorithm", "encoding", "timestamp_header", "max_age_seconds"}
		a.Algorithm = cmp.Or(b.oneOf("algorithm", "sha1", "sha256", "sha512"), "sha256")
		a.Encoding = cmp.Or(b.oneOf("encoding", "hex", "base64"), "hex")
		a.TimestampHeader = strings.ToLower(b.text("timestamp_header"))
		if a.TimestampHeader == "" {
			b.unused("without timestamp_header", "max_age_seconds")
		}
		a.MaxAgeSeconds = defaultMaxAgeSeconds
	}
	b.allow(codeKey, append(append(optional, "mode"), required...)...)
	b.require(required...)
	a.SecretFrom, a.Header = b.text("secret_from"), strings.ToLower(b.text("header"))
	a.MaxAgeSeconds = cmp.Or(b.positive("max_age_seconds", maxSeconds), a.MaxAgeSeconds)
	return a
}

func readTriggerFilters(b block) []TriggerFilter {
	if !b.present() {
		return nil
	}
	conditions := []block{b}
	if b.has("all") {
		b.allow(codeKey, "all")
		if conditions = b.children("all"); len(conditions) == 0 || len(conditions) > maxTriggerFilters {
			b.refuse("all", codeValue, "must list 1 to %d conditions", maxTriggerFilters)
		}
	}
	var all []TriggerFilter
	for _, c := range conditions {
		c.allow(codeKey, "path", "header", "value")
		c.require("value")
		if c.present() && c.has("path") == c.has("header") {
			c.fail(c.at, codeValue, "%s needs exactly one of path and header", c.name)
		}
		path := cmp.Or(requestPath(c, "path"), "headers."+strings.ToLower(c.text("header")))
		all = append(all, TriggerFilter{path, textsOf(c.oneOrMore("value"))})
	}
	return all
}

func readTriggerDedup(b block) *TriggerDedup {
	b.allow(codeKey, "id_from", "ttl_minutes", "on_missing_id")
	b.require("id_from")
	return &TriggerDedup{
		IDFrom:      requestPath(b, "id_from"),
		TTLMinutes:  cmp.Or(b.positive("ttl_minutes", maxDedupMinutes), defaultDedupMinutes),
		OnMissingID: cmp.Or(b.oneOf("on_missing_id", "skip", "reject"), "skip"),
	}
}

func requestPath(b block, key string) string {
	path := b.text(key)
	switch start, _, _ := strings.Cut(path, "."); start {
	case "headers":
		return strings.ToLower(path)
	case "", "body":
	default:
		b.advise(key, codePath, "is %q, but a request path starts with body. or headers.", shorten.Marked(path, 80))
	}
	return path
}
