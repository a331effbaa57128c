package views_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

func TestAPageOfLogsCostsNoMoreInAWideRun(t *testing.T) {
	api := testkit.Serve(t, testkit.Statuses(http.StatusOK))
	h := testkit.New(t, testkit.WithProject(testkit.Folder(t, "stepwell.yaml", fmt.Sprintf("adapters: {api: {use: http, config: {base_url: %q}}}", api.URL))))
	cost := func(steps int, cursor string) float64 {
		id, source := fmt.Sprint("w", steps), "services: {api: {adapter: api}}\nsteps:\n"
		for i := range steps {
			source += fmt.Sprintf("  s%d: {description: d, execution: auto, uses_service: api, service_method: fetch, operation: x}\n", i)
		}
		h.Register(t, testkit.Workflow(id, source))
		run := h.Do(t, "run_workflow", `"id":%q`, id).Get("run.id").Str
		return testing.AllocsPerRun(3, func() {
			text := h.Do(t, "get_run_logs", `"runId":%q,"limit":20,"cursor":%q`, run, cursor).Get("text").Str
			if strings.Count(text, "\n") != 21 || cursor != "" && !strings.Contains(text, "s28 queued") {
				t.Fatal(text)
			}
		})
	}
	for _, cursor := range []string{"", "30"} {
		if few, many := cost(100, cursor), cost(1000, cursor); many > 2*few {
			t.Errorf("cursor %q: %.0f allocations at 100 steps, and %.0f at 1,000", cursor, few, many)
		}
	}
}
