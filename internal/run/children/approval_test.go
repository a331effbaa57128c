package children_test

import "testing"

func TestAParentAsksAgainBeforeAChildRepeatsAWrite(t *testing.T) {
	for name, c := range map[string]struct{ kid, retry, status string }{
		"taken up":      {"steps: {pay: {CALL}, ship: {CALL, depends_on: [pay]}}", "", "succeeded"},
		"afresh":        {"steps: {pay: {CALL}, ship: {CALL, depends_on: [pay]}}", `,"fromStep":"a"`, "waiting_approval"},
		"out of passes": {"steps: {pay: {CALL, repeat: {when: '${{ true }}', max: 2, delay_seconds: 0}}}", "", "waiting_approval"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFamily(t)
			f.failing["/ship"] = 1
			f.define("kid", c.kid)
			f.define("top", "steps: {ask: {description: d, execution: auto, gate: {}}, a: {RUN kid, depends_on: [ask]}}")
			f.start(`{}`)
			f.approve()
			f.status("run.status=failed")
			f.retry(c.retry)
			f.status("run.status=" + c.status)
		})
	}
}
