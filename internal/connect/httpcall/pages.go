package httpcall

import (
	"slices"
	"strings"

	"github.com/peterhellberg/link"
)

// NextPage returns the target of rel="next" in the reply's Link headers, or "".
func (r *Reply) NextPage() string {
	for relations, to := range link.ParseHeader(r.Header) {
		if slices.Contains(strings.Fields(relations), "next") {
			return to.URI
		}
	}
	return ""
}
