package perform_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

func TestRunsAndItemsShareATokenUntilItsSecretChanges(t *testing.T) {
	login := testkit.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, secret, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"for-%s"}`, secret)
	})
	api := testkit.Serve(t, testkit.Statuses())
	hub := testkit.New(t, testkit.Live(), testkit.WithProject(testkit.Folder(t, "stepwell.yaml",
		`adapters: {api: {use: http, config: {base_url: "`+api.URL+`", auth: {type: oauth2, token_url: "`+login.URL+`", client_id: me, client_secret: "${secret:CLIENT}"}}}}`)))
	hub.Register(t, testkit.Workflow("w", `services: {api: {adapter: api}}
steps:
  a: {execution: auto, uses_service: api, for_each: {in: run.params.list}, request: {method: POST, path: '/{{ item }}'}}`))
	for _, secret := range []string{"first-secret", "second-secret"} {
		hub.Do(t, "set_secret", `"key":"CLIENT","value":%q`, secret).OK()
		for range 2 {
			hub.Do(t, "start_run", `"workflow_id":"w","params":{"list":[1,2,3]}`).Want("run_phase=completed")
		}
		login.Got(t, 1)
		for _, r := range api.Got(t, 6) {
			if got := r.Header.Get("Authorization"); got != "Bearer for-"+secret {
				t.Errorf("sent %s", got)
			}
		}
	}
}
