package ssm_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/access/secrets/ssm"
	"github.com/stepwell/stepwell/internal/testkit/awstest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

func TestTheFirstKeyStays(t *testing.T) {
	stack := awstest.Start(t)
	p := ssm.New(stack.Config, ssm.NameFor(stack.Table))
	if _, found, err := p.Load(t.Context()); found || err != nil {
		t.Fatalf("before any key: %v, %v", found, err)
	}
	for _, key := range []string{"first", "second"} {
		if created, err := p.Create(t.Context(), key); created != (key == "first") || err != nil {
			t.Fatalf("the %s key: %v, %v", key, created, err)
		}
	}
	if key, _, err := p.Load(t.Context()); key != "first" {
		t.Errorf("got %q, %v", key, err)
	}
}

// The rig fails the test when a function makes a call that its role does not allow.
func TestTheAPIFunctionMayMakeTheKey(t *testing.T) {
	hub := rig.Lambda(t, rig.LambdaOptions{})
	if got := hub.Call(t, "set_secret", `{"key":"A","value":"a-value"}`); !got.Get("created").Bool() {
		t.Errorf("set_secret: %s", got.Raw)
	}
}
