package definition

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func TestEvidenceHashIsThatOfJavaScriptsCompactJSON(t *testing.T) {
	for sent, stringified := range map[string]string{
		` { } `:                              `{}`,
		`{"size": 3.0, "label": "a\u003cb"}`: `{"size":3,"label":"a<b"}`,
		`{"b":{"2":0,"1":0},"10":0,"01":0,"4294967295":0,"9":0}`: `{"9":0,"10":0,"b":{"1":0,"2":0},"01":0,"4294967295":0}`,
		`[-0,1e21,1E2,0.0000001,1e999,9007199254740993,[],null]`: `[0,1e+21,100,1e-7,null,9007199254740992,[],null]`,
		`"\/\u000A\u001F\u00e9\uD83D\uDE00\uD83Dx\\u0041\""`:     `"/\n\u001fé😀\ud83dx\\u0041\""`,
	} {
		if got, want := EvidenceHash(jsonx.Raw(sent)), fmt.Sprintf("%x", sha256.Sum256([]byte(stringified))); got != want {
			t.Errorf("%s does not hash as %s", sent, stringified)
		}
	}
}
