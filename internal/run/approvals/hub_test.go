package approvals_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

// hub is a server with one workflow, w, in which nothing happens until the test says so.
type hub struct {
	*testkit.Hub
	t *testing.T
}

// newHub registers testkit.Workflow("w", rest).
func newHub(t *testing.T, rest string, opts ...testkit.Option) hub {
	t.Helper()
	h := hub{testkit.New(t, opts...), t}
	h.Register(t, testkit.Workflow("w", rest))
	return h
}

// as returns the hub as a new token sees it.
func (h hub) as(name string, scopes ...string) hub {
	h.Hub = h.As(h.Mint(h.t, name, scopes...))
	return h
}
