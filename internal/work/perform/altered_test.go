package perform_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

const relaying = `
id: relay
name: Relay
version: 1
services: {api: {adapter: api, trust: engine_delivered}}
steps:
  look: {description: Look., execution: auto, uses_service: api, operation: look}
  post:
    description: Post.
    execution: auto
    uses_service: api
    service_method: create
    operation: post
    depends_on: [look]
    input_map: {text: context.resources.look.%s}
`

func TestAStepIsNeverSentWhatRedactionChanged(t *testing.T) {
	posted := make(chan string, 10)
	service := testkit.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			posted <- string(body)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"text":"Trains to frankfurt","other":"Trains to Paris"}`)
	})
	dir := testkit.Folder(t, "stepwell.yaml", `{adapters: {api: {use: http, config: {base_url: "`+service.URL+`"}}}}`)
	hub := testkit.New(t, testkit.Live(), testkit.WithProject(dir))
	hub.Do(t, "set_secret", `{"key":"REGION","value":"frankfurt"}`)

	hub.Register(t, fmt.Sprintf(relaying, "text"))
	for _, params := range []string{`{"text":"Trains to frankfurt"}`, `{}`} {
		if got := hub.Do(t, "start_run", `{"workflow_id":"relay","params":`+params+`}`).Raw; len(posted) > 0 || !strings.Contains(got, "secret REGION") {
			t.Errorf("with %s, %d posts: %s", params, len(posted), got)
		}
	}
	hub.Register(t, fmt.Sprintf(relaying, "other"))
	if got := hub.Do(t, "start_run", `{"workflow_id":"relay"}`).Raw; len(posted) != 1 || !strings.Contains(<-posted, "Trains to Paris") {
		t.Errorf("a part that redaction left alone was not sent: %s", got)
	}
}
