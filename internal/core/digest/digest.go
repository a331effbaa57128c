// Package digest names bytes by their content.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
)

// Of returns the hex SHA-256 of data.
func Of(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Read returns the hex SHA-256 of all that r holds, and its size.
func Read(r io.Reader) (sum string, size int64, err error) {
	hash := sha256.New()
	size, err = io.Copy(hash, r)
	return hex.EncodeToString(hash.Sum(nil)), size, err
}
