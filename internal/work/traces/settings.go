package traces

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const defaultTimeout = 10 * time.Second

// Settings are OpenTelemetry's standard ones, https://opentelemetry.io/docs/specs/otel/protocol/exporter/.
type Settings struct {
	// URL is where spans are posted. Without one, nothing is exported.
	URL      string
	Headers  map[string]string
	Timeout  time.Duration
	Gzip     bool
	Resource map[string]string
	// Problem says why there is no URL although an endpoint was set. It stops no
	// command, because these variables are often there for another program.
	Problem error
}

// ReadSettings parses the environment. Its Problem quotes no address and no header.
func ReadSettings(getenv func(string) string) Settings {
	text := func(name string) string { return strings.TrimSpace(getenv(name)) }
	// option prefers the variable for traces to the one for all signals.
	option := func(suffix string) (name, value string) {
		if name = "OTEL_EXPORTER_OTLP_TRACES_" + suffix; text(name) == "" {
			name = "OTEL_EXPORTER_OTLP_" + suffix
		}
		return name, text(name)
	}
	s := Settings{Timeout: defaultTimeout}
	fail := func(format string, args ...any) { s.Problem = errors.Join(s.Problem, fmt.Errorf(format, args...)) }

	name, value := option("ENDPOINT")
	exporters := strings.ToLower(cmp.Or(text("OTEL_TRACES_EXPORTER"), "otlp"))
	if value == "" || strings.EqualFold(text("OTEL_SDK_DISABLED"), "true") || !strings.Contains(exporters, "otlp") {
		return Settings{}
	}
	switch u, err := url.Parse(value); {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		fail("%s must be an http or https URL, such as http://localhost:4318", name)
	case strings.Contains(name, "TRACES"):
		s.URL = value
	default:
		s.URL = u.JoinPath("v1/traces").String()
	}
	if name, value = option("PROTOCOL"); value != "" && !strings.EqualFold(value, "http/protobuf") {
		fail("%s is %q, which is not supported; set it to http/protobuf, and use the collector's HTTP port, usually 4318", name, value)
	}
	if name, value = option("TIMEOUT"); value != "" {
		ms, err := strconv.ParseUint(value, 10, 31)
		if s.Timeout = time.Duration(ms) * time.Millisecond; err != nil {
			fail("%s is %q; set it to a whole number of milliseconds", name, value)
		}
	}
	name, value = option("COMPRESSION")
	if s.Gzip = strings.EqualFold(value, "gzip"); !s.Gzip && value != "" && !strings.EqualFold(value, "none") {
		fail("%s is %q; set it to gzip or none", name, value)
	}
	const list = "%s must be name=value pairs, separated by commas, with percent-encoded values"
	name, value = option("HEADERS")
	ok := false
	s.Headers, ok = pairs(value)
	for key, value := range s.Headers {
		ok = ok && httpguts.ValidHeaderFieldName(key) && httpguts.ValidHeaderFieldValue(value)
	}
	if !ok {
		fail(list, name)
	}
	if s.Resource, ok = pairs(text("OTEL_RESOURCE_ATTRIBUTES")); !ok {
		fail(list, "OTEL_RESOURCE_ATTRIBUTES")
	}
	if s.Problem != nil {
		return Settings{Problem: s.Problem}
	}
	s.Resource["service.name"] = cmp.Or(text("OTEL_SERVICE_NAME"), s.Resource["service.name"], "stepwell")
	return s
}

func pairs(list string) (found map[string]string, ok bool) {
	found = map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, encoded, cut := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if key = strings.TrimSpace(key); !cut || key == "" || err != nil {
			return nil, false
		}
		found[key] = value
	}
	return found, true
}
