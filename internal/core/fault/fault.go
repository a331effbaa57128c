// Package fault holds the errors that callers may see. Any other error is
// logged once and shown as an internal error.
package fault

import (
	"errors"
	"fmt"
	"net/http" //nolint:depguard // Only for the names of statuses.
	"time"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Error is a refusal or a failure, with a message that says what to do next.
type Error struct {
	// Status is the REST status.
	Status int `json:"status,omitzero"`
	// Code is lower case for hub tools and upper case for the step protocol.
	Code    string `json:"code"`
	Message string `json:"message"`
	// Details is a JSON object, or nil.
	Details jsonx.Raw `json:"details,omitzero"`
	// Retryable says that the same call may succeed later.
	Retryable bool `json:"retryable,omitzero"`
	// RetryAfterMs is the least wait before that; zero means unknown.
	RetryAfterMs int64 `json:"retry_after_ms,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// New makes an Error.
func New(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid refuses a request that can never succeed as it is.
func Invalid(format string, args ...any) *Error {
	return New(http.StatusBadRequest, "invalid", format, args...)
}

// Forbidden refuses a caller.
func Forbidden(format string, args ...any) *Error {
	return New(http.StatusForbidden, "forbidden", format, args...)
}

// NotFound reports a missing record.
func NotFound(format string, args ...any) *Error {
	return New(http.StatusNotFound, "not_found", format, args...)
}

// Conflict refuses a request that does not fit a record's present state.
func Conflict(format string, args ...any) *Error {
	return New(http.StatusConflict, "conflict", format, args...)
}

// TooLarge refuses input past a stated limit.
func TooLarge(format string, args ...any) *Error {
	return New(http.StatusRequestEntityTooLarge, "too_large", format, args...)
}

// Unavailable reports a feature that is off or a service that cannot answer now.
func Unavailable(format string, args ...any) *Error {
	return New(http.StatusServiceUnavailable, "unavailable", format, args...)
}

// Coded replaces the code and returns e.
func (e *Error) Coded(code string) *Error {
	e.Code = code
	return e
}

// With sets the details to a struct's fields and returns e.
func (e *Error) With(details any) *Error {
	e.Details = jsonx.Must(details)
	return e
}

// Retry marks e as retryable after the given wait (zero: unknown) and returns e.
func (e *Error) Retry(after time.Duration) *Error {
	e.Retryable, e.RetryAfterMs = true, after.Milliseconds()
	return e
}

// As returns the Error inside err, or nil.
func As(err error) *Error {
	e, _ := errors.AsType[*Error](err)
	return e
}
