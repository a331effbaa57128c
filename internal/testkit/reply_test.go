package testkit_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

// fatal notes that a test would have ended.
type fatal struct {
	testing.TB
	ended bool
}

func (f *fatal) Fatalf(string, ...any) { f.ended = true }

func TestWantFailsWhenItShould(t *testing.T) {
	for check, holds := range map[string]bool{
		"a=x=y": true, "a=x": false, "a=": false, "b=": true, "a~=y": true, "a~z": false, `~"a"`: true, "~z": false,
		`list.#(k=="v").n=1`: true, `list.#(k=="v").n=2`: false,
	} {
		f := &fatal{TB: t}
		if testkit.JSON(f, `{"a":"x=y","list":[{"k":"v","n":1}]}`).Want(check); f.ended == holds {
			t.Errorf("%s: the test ended: %t", check, f.ended)
		}
	}
}

func TestARefusalIsToldFromASuccess(t *testing.T) {
	for reply, refused := range map[string]bool{
		`{"status":"ok"}`: false, `{"errors":["late"]}`: false, `{"status":409,"error":"late"}`: true, `{"status":"error","errors":["late"]}`: true,
	} {
		ok, no := &fatal{TB: t}, &fatal{TB: t}
		testkit.JSON(ok, reply).OK()
		testkit.JSON(no, reply).Refused("late")
		if ok.ended != refused || no.ended == refused {
			t.Errorf("%s: OK ended the test: %t, Refused: %t", reply, ok.ended, no.ended)
		}
	}
}
