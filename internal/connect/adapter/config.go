package adapter

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// DecodeConfig reads an adapter's config, which may be absent, into a struct.
// Keys lists the settings for the message that refuses an unknown one.
func DecodeConfig(use string, config jsonx.Raw, into any, keys string) error {
	if len(config) == 0 {
		return nil
	}
	err := json.Unmarshal(config, into, json.RejectUnknownMembers(true))
	if err == nil {
		return nil
	}
	// The decoder's own message may quote a secret.
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok || semantic.JSONPointer == "" {
		return BadConfig(use, "it must be a map")
	}
	key := strings.ReplaceAll(string(semantic.JSONPointer[1:]), "/", ".")
	if errors.Is(err, json.ErrUnknownName) {
		return BadConfig(use, fmt.Sprintf("%s is unknown (it takes %s)", key, keys))
	}
	return BadConfig(use, key+" has the wrong type (put text in quotes)")
}
