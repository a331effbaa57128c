package usage

import (
	"fmt"
	"testing"

	"github.com/stepwell/stepwell/internal/core/engine"
)

func TestARowStaysSmallAndLosesNothing(t *testing.T) {
	const names = 100
	row := &rollup{ByWorkflow: map[string]engine.Usage{}}
	for i := range 2 * names {
		name := fmt.Sprint(i % names)
		row.add(name, engine.Usage{Model: name, Calls: 1})
	}
	if len(row.ByModel) != maxNames+1 || len(row.ByWorkflow) != maxNames+1 || row.ByModel[0].Calls != 2 || row.ByWorkflow["0"].Calls != 2 ||
		engine.TotalUsage(row.ByModel).Calls != 2*names || row.ByWorkflow[other].Calls != 2*(names-maxNames) {
		t.Errorf("the row is %+v", row)
	}
}
