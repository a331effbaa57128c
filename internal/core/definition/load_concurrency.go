package definition

import (
	"cmp"
	"strings"
)

func (l *loader) concurrency(b block) *Concurrency {
	if !b.present() {
		return nil
	}
	b.allow(codeKey, "key", "limit", "on_full")
	d := l.outside(b, beforeSteps)
	c := &Concurrency{
		Key: d.readOperand(b, "key"), Limit: cmp.Or(b.positive("limit", maxConcurrency), 1),
		OnFull: cmp.Or(b.oneOf("on_full", FullQueue, FullSkip, FullCancel), FullQueue),
	}
	// Taken for a fixed key, a mistake here would have unrelated runs wait for each other, or cancel each other.
	switch n := b.get("key"); {
	case n == nil:
	case n.kind == mapNode || n.kind == listNode:
		b.refuse("key", codeValue, "must be a path, an expression or a fixed name, not %s", n.kind)
	case len(d.reads) == 0 && !strings.HasPrefix(n.text, "${{") && strings.Contains(n.text, "params."):
		b.refuse("key", codeValue, `would be one fixed name; write a path such as run.params.env, or an expression such as '${{ "deploy-" + run.params.env }}'`)
	case len(d.reads) == 0 && l.def.ParamsSchema != nil && l.def.ParamsSchema.Declares(n.text):
		b.warn(n.position, codePath, "concurrency.key is the fixed name %q, which every run shares; for the param, write run.params.%s", n.text, n.text)
	}
	return c
}
