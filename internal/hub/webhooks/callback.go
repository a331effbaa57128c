package webhooks

import (
	"bytes"
	"context"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const originCallback = "callback"

// serveCallback answers a POST that has the shape of a callback's, and reports whether it was one.
func (s *Service) serveCallback(ctx context.Context, w http.ResponseWriter, r *http.Request, baseURL string) bool {
	c, ok := run.ParseCallback(r.URL.Path)
	if !ok {
		return false
	}
	a, err := s.callback(ctx, w, r, baseURL, c)
	if known := fault.As(err); known != nil && !known.Retryable && known.Status < http.StatusInternalServerError {
		a = rejected(known.Status, known.Code, known.Message)
	} else if err != nil {
		a = unavailable(ctx, err)
	}
	ops.Logger(ctx).InfoContext(ctx, "callback", "status", a.code, "outcome", a.Status, "reason", a.Error, "run_id", a.RunID)
	a.write(w)
	return true
}

// callback checks the signature first, so a stranger costs no read of a body or of the store.
func (s *Service) callback(ctx context.Context, w http.ResponseWriter, r *http.Request, baseURL string, c run.Callback) (a answer, err error) {
	if ok, err := s.Runs.Authentic(ctx, c, r.URL.Path); !ok {
		return forbidden(), err
	}
	body, err := readBody(w, r, engine.MaxPayloadBytes)
	switch {
	case errors.Is(err, errTooLarge):
		return refused(http.StatusRequestEntityTooLarge, "payload_too_large"), nil
	case errors.Is(err, memlimit.ErrBusy):
		return rejected(http.StatusServiceUnavailable, "busy", ""), nil
	case err != nil:
		return refused(http.StatusBadRequest, "body_unreadable"), nil
	}
	payload, err := payloadOf(r.Header, body)
	if err != nil {
		return a, err
	}
	err = s.Runs.DB.Update(ctx, func(tx *store.Tx) error {
		call := &ops.Call{Origin: ops.Origin{Channel: originCallback, BaseURL: baseURL}, Now: s.Runs.Clock(), Tx: tx}
		runID, news, err := s.Runs.CallBack(ctx, call, c, payload)
		if a = (answer{code: http.StatusOK, Status: "accepted", RunID: runID}); !news {
			a.Status = "deduplicated"
		}
		return err
	})
	return a, err
}

// payloadOf takes JSON under any media type, since curl calls it a form. Otherwise a form gives its fields, and text itself.
func payloadOf(header http.Header, body []byte) (jsonx.Raw, error) {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if len(bytes.TrimSpace(body)) == 0 {
		return jsonx.Object(), nil
	}
	if payload, err := jsonx.Marshal(jsonx.Raw(body)); err == nil {
		return payload, nil
	}
	media, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	form, err := url.ParseQuery(string(body))
	isForm := media == "application/x-www-form-urlencoded"
	switch {
	case strings.HasSuffix(media, "json"), isForm && body[0] == '{':
		return nil, fault.Invalid("The body is not well-formed JSON.").Coded("invalid_json")
	case !utf8.Valid(body), isForm && err != nil:
		return nil, fault.Invalid("The body must be JSON, a form or text, in UTF-8.").Coded("body_unreadable")
	case !isForm:
		return jsonx.Must(string(body)), nil
	}
	fields := map[string]any{}
	for name, values := range form {
		if fields[name] = values; len(values) == 1 {
			fields[name] = values[0]
		}
	}
	payload, err := jsonx.Marshal(fields)
	if err != nil {
		return nil, fault.Invalid("The form's fields must be UTF-8.").Coded("body_unreadable")
	}
	return payload, nil
}
