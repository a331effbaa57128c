package jsonx_test

import (
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func TestValuesStayAsSent(t *testing.T) {
	const text = `{"V":{"z":12345678901234567890,"a":"<\u00e9\ud83d","1":1.50}}`
	var holder struct{ V jsonx.Raw }
	if err := jsonx.Unmarshal([]byte(text), &holder); err != nil || string(jsonx.Must(holder)) != text {
		t.Errorf("got %s, %v", jsonx.Must(holder), err)
	}
	if jsonx.Unmarshal([]byte(`{"V":{"a":1,"a":2}}`), &holder) == nil {
		t.Error("a repeated name was accepted")
	}
}

func TestSet(t *testing.T) {
	for _, c := range []struct{ object, value, want string }{
		{`{"z":1, "k" : [2] ,"a":3}`, `9`, `{"z":1,"k":9,"a":3}`},
		{`{"\u006b":1,"a":3}`, ``, `{"a":3}`},
		{`{"z":1}`, `null`, `{"z":1,"k":null}`},
		{`[1]`, `9`, `{"k":9}`},
	} {
		var value jsonx.Raw
		if c.value != "" {
			value = jsonx.Raw(c.value)
		}
		if got := jsonx.Set(jsonx.Raw(c.object), "k", value); string(got) != c.want || string(jsonx.Member(got, "k")) != c.value {
			t.Errorf("%s with %q: got %s", c.object, c.value, got)
		}
	}
}
