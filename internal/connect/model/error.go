package model

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Kind says what a caller can do about an Error.
type Kind int

// Waiting helps with RateLimited, Unavailable and Unreachable; a person must see to the others.
const (
	Rejected Kind = iota
	Denied
	NoCredit
	NoQuota
	RateLimited
	Unavailable
	Unreachable
)

// Error is a call that brought no answer.
type Error struct {
	Kind Kind
	// Message is the server's or the network's own account.
	Message string
	// RetryAfter is zero when the server named no wait.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

const errorBodyBytes = 16 << 10

// Failure explains an SDK's error by the response, if there was one. It reads
// the body itself, as compatible servers and proxies each shape errors their own way.
func Failure(res *http.Response, err error) *Error {
	if res == nil || res.StatusCode < http.StatusMultipleChoices {
		if sending := new(url.Error); errors.As(err, &sending) || errors.Is(err, io.ErrUnexpectedEOF) {
			return &Error{Kind: Unreachable, Message: err.Error()}
		}
		return &Error{Message: err.Error()}
	}
	raw, _ := io.ReadAll(io.LimitReader(res.Body, errorBodyBytes))
	field := func(path string) string { return gjson.GetBytes(raw, path).Str }
	return Refusal(res, field("error.type")+" "+field("error.code")+" "+field("error.details.error_code"),
		cmp.Or(field("error.message"), field("error"), field("message")))
}

// Refusal classifies a response by its status, its error codes and its message.
// Providers answer 400 or 429 when the money runs out, so the status alone cannot tell.
func Refusal(res *http.Response, codes, message string) *Error {
	status := res.StatusCode
	e := &Error{Message: fmt.Sprintf("HTTP %d: %s", status, cmp.Or(message, http.StatusText(status))), RetryAfter: retryAfter(res.Header)}
	says := func(text string, signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
	}
	switch {
	case status == http.StatusPaymentRequired, says(codes, "credit_balance_exhausted", "billing_error"), says(message, "credit balance is too low"):
		e.Kind = NoCredit
	case says(codes, "insufficient_quota", "spend_limit", "usage_limit", "ServiceQuotaExceeded"), says(message, "API usage limits", "Too many tokens per day"):
		e.Kind = NoQuota
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		e.Kind = Denied
	case status == http.StatusTooManyRequests:
		e.Kind = RateLimited
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusConflict:
		e.Kind = Unavailable
	}
	return e
}

func retryAfter(h http.Header) time.Duration {
	if ms, err := strconv.ParseUint(h.Get("Retry-After-Ms"), 10, 32); err == nil {
		return time.Duration(ms) * time.Millisecond
	}
	if wait, err := time.ParseDuration(h.Get("Retry-After") + "s"); err == nil {
		return max(0, wait)
	}
	if at, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return max(0, time.Until(at))
	}
	return 0
}
