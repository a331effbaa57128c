package control_test

import (
	"strings"
	"testing"
)

func TestNoReplyToAStartQuotesAStoredSecret(t *testing.T) {
	h := newHub(t, `params_schema: {type: object, additionalProperties: false, properties: {note: {type: string}, counts: {additionalProperties: {type: number}}}}
`+agentOnly)
	const secret = `"a/private-wombat"`
	h.Do(t, "set_secret", `"key":"KEY","value":`+secret).Want("error=")
	misfit := `{` + secret + `:1,"counts":{` + secret + `:"x"},"secretNames":[` + secret + `],"budget":{` + secret + `:1}}`
	for _, call := range [][2]string{
		{"start_run", `"workflow_id":"w","params":` + misfit},
		{"start_run_batch", `"workflow_id":"w","items":[{"params":` + misfit + `}]`},
		{"start_run_batch", `"workflow_id":"w","idempotencyKey":"k","items":[{"idempotency_key":` + secret + `,"params":{"note":` + secret + `}}]`},
		{"create_workflow", `"steps":[{"id":"a","description":` + secret + `}],"metadata":{"name":` + secret + `,"task_description":` + secret + `}`},
		{"preflight_workflow", `"id":"w","input":` + misfit},
		{"run_workflow", `"id":"w","input":` + misfit},
		{"run_workflow", `"id":"w","negotiate":true,"budget":{` + secret + `:1},"input":` + misfit},
	} {
		if got := h.Do(t, call[0], call[1]).Raw; strings.Contains(got, "wombat") || !strings.Contains(got, "the secret KEY") {
			t.Errorf("%s: %s", call[0], got)
		}
	}
}
