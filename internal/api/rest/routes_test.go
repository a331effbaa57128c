package rest_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tidwall/gjson"
)

func TestAnIDIsNeverTakenForPath(t *testing.T) {
	s := newServer(t)
	for segment, id := range map[string]string{
		".": ".", "..": "..", "%2E%2E": "..", "%2F": "/", "~~a~2Fb~3F": "a/b?", "a/b/c": "a/b/c", "a/../b": "a/../b", "%7Bid%7D": "{id}",
	} {
		w := send(s, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/api/things/"+segment+"/poke", http.NoBody), "")
		if gjson.Get(w.Body.String(), "id").Str != id {
			t.Errorf("%s: got %d %s", segment, w.Code, w.Body)
		}
	}
}
