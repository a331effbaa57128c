package ops

import (
	"github.com/tidwall/gjson"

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
	details := gjson.ParseBytes(err.Details)
	if !details.IsObject() {
		return body
	}
	own := gjson.ParseBytes(body).Map()
	body = body[:len(body)-1]
	for name, value := range details.ForEach {
		if !own[name.Str].Exists() {
			body = append(body, ","+name.Raw+":"+value.Raw...)
		}
	}
	return append(body, '}')
}
