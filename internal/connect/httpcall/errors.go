package httpcall

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/stepwell/stepwell/internal/core/fault"
)

type statusDetails struct {
	Status int `json:"status"`
}

// Err returns nil for a 2xx reply, and otherwise the step protocol's error.
// Reason, if any, is the service's own explanation, free of credentials.
func (r *Reply) Err(reason string) error {
	if reason != "" {
		reason = fmt.Sprintf(" (%.*s)", maxQuoteBytes+1, reason)
	}
	switch {
	case r.Status/100 == 2:
		return nil
	case r.Status == http.StatusTooManyRequests:
		return r.RateLimited(r.RetryAfter())
	case r.Status >= 500:
		return r.failure("SERVICE_HTTP_5XX", reason+". Try again later").Retry(r.RetryAfter())
	case r.Status == http.StatusUnauthorized, r.Status == http.StatusForbidden:
		return r.failure("SERVICE_HTTP_4XX", reason+". Check the adapter's token and what it may do")
	case r.Status >= 400:
		return r.failure("SERVICE_HTTP_4XX", reason+". Check the step's params and the adapter's config")
	default:
		return r.failure("SERVICE_UNEXPECTED_REDIRECT",
			", a redirect that leaves the service, changes the method or loops. Set base_url to the service's final address")
	}
}

// RateLimited reports a limit that lifts after wait (zero: unknown).
func (r *Reply) RateLimited(wait time.Duration) error {
	advice := "later"
	if wait > 0 {
		advice = "in " + wait.String()
	}
	return r.failure("SERVICE_RATE_LIMITED", " and is limiting requests. Try again "+advice).Retry(wait)
}

func (r *Reply) failure(code, rest string) *fault.Error {
	return fault.New(http.StatusBadGateway, code, "%s: the service answered HTTP %d%s.", r.Label, r.Status, rest).
		With(statusDetails{r.Status})
}

// RetryAfter returns the wait that Retry-After asks for, or zero.
func (r *Reply) RetryAfter() time.Duration {
	value := r.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return r.Until(at)
	}
	return 0
}

// Until returns the wait for a time that the service named. It goes by the
// service's clock, which ours may not match.
func (r *Reply) Until(at time.Time) time.Duration {
	now, err := http.ParseTime(r.Header.Get("Date"))
	if err != nil {
		now = time.Now().Truncate(time.Second)
	}
	return max(at.Sub(now), time.Second)
}

// Invalid reports a reply that cannot be used.
func Invalid(label, problem string) error {
	return fault.New(http.StatusBadGateway, "SERVICE_RESPONSE_INVALID", "%s: %s.", label, problem)
}

// TooLarge reports a reply over adapter.MaxReplyBytes.
func TooLarge(label string) error {
	return Invalid(label, "the reply is over the limit of 4 MiB. Ask for less")
}

func networkError(r Request, sent bool, err error) error {
	// Other errors may quote the URL or the reply.
	reason := "the connection ended without a valid reply"
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		reason = opErr.Err.Error()
	} else if certErr, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		reason = certErr.Err.Error()
	}
	if r.Write && sent {
		return fault.New(http.StatusBadGateway, "ADAPTER_REQUEST_FAILED",
			"%s: %s gave no whole reply (%s). The request may have taken effect: check there before running the step again.",
			r.Label, r.URL.Host, reason)
	}
	return fault.New(http.StatusBadGateway, "NETWORK_UNREACHABLE",
		"%s: cannot reach %s (%s). Check base_url and the network.", r.Label, r.URL.Host, reason).Retry(0)
}
