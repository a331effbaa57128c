// Package charset decodes replies. It stands apart so that its tables stay out of the API function.
package charset

import (
	"mime"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stepwell/stepwell/internal/connect/httpcall"
)

// Text returns the body, decoded as its byte order mark or its charset says. With neither, it is unchanged.
func Text(r *httpcall.Reply) []byte {
	_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	declared, err := htmlindex.Get(params["charset"])
	if err != nil || declared == unicode.UTF8 {
		declared = encoding.Nop
	}
	// Decoders replace what they cannot read, and do not fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(declared.NewDecoder()), r.Body)
	return text
}
