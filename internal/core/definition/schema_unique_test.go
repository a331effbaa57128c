package definition

import (
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func TestUniqueItemsComparesValuesAndNotSpellings(t *testing.T) {
	schema, err := ParseSchema(jsonx.Raw(`{"type":"array","uniqueItems":true}`))
	if err != nil {
		t.Fatal(err)
	}
	for list, want := range map[string]int{
		`[1,-1,"1",true,"true",null,[[],[]],[[[]]],{},[],["ab"],["a","b"],9007199254740992,9007199254740993]`: 0,

		`[10,1e1]`: 1, `[0,-0.0]`: 1, `[{"a":1,"b":[2]},{"b":[2.0],"a":1}]`: 1,
	} {
		if got := schema.Validate(jsonx.Raw(list)); len(got) != want {
			t.Errorf("%s: %v, want %d violations", list, got, want)
		}
	}
}
