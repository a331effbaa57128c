package definition

import (
	"math/big"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/shorten"
)

// graph holds, for each step, the set of steps that it depends on through any chain.
type graph struct {
	*loader
	names    []string
	upstream []*big.Int
	// trail is the chain of steps being visited, and onTrail marks them.
	trail   []int
	onTrail []bool
}

// checkGraph refuses dependencies that do not exist or that form a cycle.
func (l *loader) checkGraph() *graph {
	g := &graph{loader: l, upstream: make([]*big.Int, len(l.drafts)), onTrail: make([]bool, len(l.drafts))}
	for _, d := range l.drafts {
		g.names = append(g.names, d.Name)
	}
	for i := range l.drafts {
		g.visit(i)
	}
	return g
}

func (g *graph) visit(i int) {
	if g.upstream[i] != nil {
		return
	}
	d, set := g.drafts[i], new(big.Int)
	g.upstream[i], g.onTrail[i], g.trail = set, true, append(g.trail, i)
	for _, n := range d.dependencies {
		switch j, known := g.places[n.text]; {
		case !known:
			g.fail(n.position, codeReference, "%s names the unknown step %q%s", d.block.path("depends_on"), n.text, g.hint(n.text, g.names))
		case g.drafts[j].Kind == Finalizer:
			g.fail(n.position, codeReference, "%s names the finalizer %q, which runs only after the run ends", d.block.path("depends_on"), n.text)
		case g.onTrail[j]:
			g.cycle(n.position, j)
		default:
			g.visit(j)
			set.Or(set, g.upstream[j]).SetBit(set, j, 1)
		}
	}
	g.onTrail[i], g.trail = false, g.trail[:len(g.trail)-1]
}

func (g *graph) cycle(at position, start int) {
	if g.errors > maxDiagnostics {
		return
	}
	var names []string
	for _, i := range g.trail[slices.Index(g.trail, start):] {
		names = append(names, g.names[i])
	}
	g.fail(at, "DEPENDENCY_CYCLE", "depends_on forms a cycle: %s → %s; remove one of these dependencies",
		shorten.Marked(strings.Join(names, " → "), 600), g.names[start])
}

// follows reports whether step i depends on step j.
func (g *graph) follows(i, j int) bool { return g.upstream[i].Bit(j) == 1 }
