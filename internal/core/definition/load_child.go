package definition

// childKeys are those of auto steps that a workflow step takes too.
const childKeys = "description execution depends_on when trigger_rule trust gate allow_failure repeat for_each " +
	"preconditions prompt instructions display input_map idempotent retry timeout_seconds"

// readChild reads the name of a workflow step's child. Whether there is such a workflow is for the day that it runs.
func (d *draft) readChild() {
	b := d.block
	b.require("workflow")
	if d.Workflow = b.text("workflow"); hasExpression(d.Workflow) {
		b.refuse("workflow", codeValue, "is a workflow's id, and no template; write a step for each workflow, and choose with when")
	} else if b.has("workflow") && d.Workflow == "" {
		b.refuse("workflow", codeValue, "must be a workflow's id")
	}
	if d.Gate == nil {
		b.unused("on a workflow step without a gate", "prompt", "instructions", "display")
	}
}
