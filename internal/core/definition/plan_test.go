package definition

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func TestPlanIsChainedAndNamedByItsContent(t *testing.T) {
	plan := Plan{Name: " My_Plan, v2! ", TaskDescription: "Go", Steps: []PlanStep{
		{ID: "a", Description: "d"}, {ID: "b", Description: "d"}, {ID: "c", Description: "d", DependsOn: []string{"a"}},
	}}
	d, refusals := FromPlan(plan)
	if refusals != nil {
		t.Fatal(refusals)
	}
	wantJSON(t, []any{d.Protocol.QuickStart, d.Step("c").Kind, d.Step("c").DependsOn, d.Step("a").Feeds}, `["Go","agent",["b"],[1]]`)
	again, _ := FromPlan(plan)
	plan.Name = ""
	unnamed, _ := FromPlan(plan)
	if !regexp.MustCompile(`^my-plan-v2-[0-9a-f]{16}$`).MatchString(d.ID) || again.ID != d.ID ||
		!strings.HasPrefix(unnamed.ID, "dynamic-") || strings.HasSuffix(d.ID, unnamed.ID[8:]) {
		t.Errorf("got %s, %s and %s", d.ID, again.ID, unnamed.ID)
	}
}

func TestPlanRefusals(t *testing.T) {
	for want, step := range map[string]PlanStep{
		"duplicate":           {ID: "a", Description: "d"},
		"spaces":              {ID: "b c", Description: "d"},
		"reserved":            {ID: "run", Description: "d"},
		"description":         {ID: "b", Description: " "},
		"one step":            {ID: "b", Description: "d", DependsOn: []string{"a", "a"}},
		"not an earlier step": {ID: "b", Description: "d", DependsOn: []string{"b"}},
		"input_schema/type":   {ID: "b", Description: "d", InputSchema: jsonx.Raw(`{"type":"text"}`)},
		"llm_timeout_seconds": {ID: "b", Description: "d", LLMTimeoutSeconds: -1},
		"structured_output":   {ID: "b", Description: "d", StructuredOutput: "loose"},
	} {
		d, refusals := FromPlan(Plan{Steps: []PlanStep{{ID: "a", Description: "d"}, step}})
		if d != nil || len(refusals) != 1 || !strings.Contains(refusals[0], want) {
			t.Errorf("got %q, want %q", refusals, want)
		}
	}
	if d, refusals := FromPlan(Plan{}); d != nil || len(refusals) != 1 {
		t.Errorf("an empty plan gave %q", refusals)
	}
}
