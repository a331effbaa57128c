package ops

import (
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// ErrorBody is a failure as callers see it on every channel: one object with
// error, code and status, followed by the details that do not repeat a name.
func ErrorBody(err *fault.Error) jsonx.Raw {
	body := jsonx.Must(struct {
		Error        string `json:"error"`
		Code         string `json:"code"`
		Status       int    `json:"status,omitzero"`
		Retryable    bool   `json:"retryable,omitzero"`
		RetryAfterMs int64  `json:"retryAfterMs,omitzero"`
	}{err.Message, err.Code, err.Status, err.Retryable, err.RetryAfterMs})
	var details []jsonx.Pair
	for name, value := range jsonx.Members(err.Details) {
		if jsonx.Member(body, name) == nil {
			details = append(details, jsonx.Pair{Name: name, Value: value})
		}
	}
	return jsonx.Extend(body, details...)
}
