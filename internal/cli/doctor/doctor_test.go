package doctor

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/connect/hubclient"
)

func TestARenamedChallengeMattersOnlyWithAnIssuer(t *testing.T) {
	for metadata, want := range map[int]string{http.StatusNotFound: Passed, http.StatusOK: Failed} {
		gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/.well-known/oauth-protected-resource" {
				w.WriteHeader(metadata)
				return
			}
			w.Header().Set("X-Amzn-Remapped-Www-Authenticate", "Bearer")
			w.WriteHeader(http.StatusUnauthorized)
		}))
		t.Cleanup(gateway.Close)
		client, err := hubclient.New(gateway.URL, "")
		if err != nil {
			t.Fatal(err)
		}
		if got := finding(t.Context(), "challenge", (&exam{client: client}).challenge); got.Outcome != want || !strings.Contains(got.Detail, "OAuth clients") {
			t.Errorf("with metadata answering %d: %+v", metadata, got)
		}
	}
}
