package webhooks

import (
	"net/http"
	"testing"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

func FuzzRequest(f *testing.F) {
	f.Add(`{"a":[{"*":1}],"":2}`, "body.a.0.*", "t=1,v1=00")
	f.Add(`"text"`, "body..@this", "v1")
	f.Add(`[1]`, "headers", "\xff=,")
	f.Fuzz(func(t *testing.T, body, path, value string) {
		var payload jsonx.Raw
		if jsonx.Unmarshal([]byte(body), &payload) != nil {
			return
		}
		auth, header := definition.TriggerAuth{Mode: "stripe", MaxAgeSeconds: 300}, http.Header{"Stripe-Signature": {value}, "X-Any": {value}}
		if authentic(auth, "a secret", header, payload, stamp.Time(1000)) {
			t.Errorf("%q passed as a signature", value)
		}
		params := newRequest(auth, header, payload).params([]definition.TriggerParam{{Name: "p", Path: path}})
		if err := jsonx.Unmarshal(params, new(jsonx.Raw)); err != nil {
			t.Errorf("the params %s are not JSON: %v", params, err)
		}
	})
}
