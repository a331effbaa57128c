package blob

import (
	"io/fs"
	"strings"

	"github.com/stepwell/stepwell/internal/core/fault"
)

// S3 limits a key, and file systems limit each name in it.
const (
	maxKeyBytes  = 1024
	maxNameBytes = 255
)

// CheckKey refuses a key that does not name the same single blob in every Store.
// Put returns its error; to Open and Delete such a blob is simply not there.
func CheckKey(key string) error {
	ok := len(key) <= maxKeyBytes && fs.ValidPath(key) && key != "." && !strings.ContainsAny(key, "\\\x00")
	for name := range strings.SplitSeq(key, "/") {
		ok = ok && len(name) <= maxNameBytes
	}
	if !ok {
		return fault.Invalid(`%.100q cannot name a file. Use a relative path of at most %d bytes (%d for each part), without backslashes or parts that are empty, "." or "..".`,
			key, maxKeyBytes, maxNameBytes)
	}
	return nil
}
