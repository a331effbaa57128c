package definition

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/big"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// uniqueItems stands in for the library's keyword, whose hash leaves out signs and the
// ends of lists, and which compares every pair of items that collide.
type uniqueItems struct{}

func (uniqueItems) Validate(ctx *jsonschema.ValidatorContext, instance any) {
	list, _ := instance.([]any)
	seen, hash := make(map[[sha256.Size]byte]int, len(list)), sha256.New()
	for i, item := range list {
		var sum [sha256.Size]byte
		hash.Reset()
		writeCanonical(hash, item)
		hash.Sum(sum[:0])
		if first, repeated := seen[sum]; repeated {
			ctx.AddError(&kind.UniqueItems{Duplicates: [2]int{first, i}})
			return
		}
		seen[sum] = i
	}
}

// writeCanonical writes the same bytes for two instances exactly when they are equal.
func writeCanonical(w io.Writer, instance any) {
	switch v := instance.(type) {
	case json.Number:
		// readInstance admits only numbers that parse.
		n, _ := new(big.Rat).SetString(string(v))
		_, _ = fmt.Fprintf(w, "#%x/%x;", n.Num(), n.Denom())
	case string:
		_, _ = fmt.Fprintf(w, "'%d:%s", len(v), v)
	case []any:
		_, _ = fmt.Fprintf(w, "[%d:", len(v))
		for _, item := range v {
			writeCanonical(w, item)
		}
	case map[string]any:
		_, _ = fmt.Fprintf(w, "{%d:", len(v))
		for _, name := range slices.Sorted(maps.Keys(v)) {
			writeCanonical(w, name)
			writeCanonical(w, v[name])
		}
	default:
		_, _ = fmt.Fprint(w, v)
	}
}
