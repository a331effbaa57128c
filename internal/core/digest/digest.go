// Package digest names bytes by their content.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
)

// Of returns the hex SHA-256 of data.
func Of(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
