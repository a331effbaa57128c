// Package builtin opens the built-in adapters by name.
package builtin

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/adapter/filesystem"
	"github.com/stepwell/stepwell/internal/connect/adapter/github"
	"github.com/stepwell/stepwell/internal/connect/adapter/httpapi"
	"github.com/stepwell/stepwell/internal/connect/adapter/mcptool"
	"github.com/stepwell/stepwell/internal/connect/adapter/slack"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

var openers = map[string]func(jsonx.Raw, filesystem.Files) (adapter.Adapter, error){
	"filesystem": openFilesystem,
	"github":     func(config jsonx.Raw, _ filesystem.Files) (adapter.Adapter, error) { return github.New(config) },
	"http":       func(config jsonx.Raw, _ filesystem.Files) (adapter.Adapter, error) { return httpapi.New(config) },
	"slack":      func(config jsonx.Raw, _ filesystem.Files) (adapter.Adapter, error) { return slack.New(config) },
	"mcp":        func(config jsonx.Raw, _ filesystem.Files) (adapter.Adapter, error) { return mcptool.New(config) },
}

// Known reports whether use names a built-in adapter.
func Known(use string) bool { return openers[use] != nil }

// Open returns an adapter for a config whose secrets are expanded. It does no
// I/O, and its errors are *fault.Error.
func Open(use string, config jsonx.Raw, files filesystem.Files) (adapter.Adapter, error) {
	if !Known(use) {
		return nil, fault.New(http.StatusBadRequest, "ENGINE_ADAPTER_NOT_REGISTERED",
			"There is no adapter %q. Under adapters in stepwell.yaml, set use to one of: %s.",
			use, strings.Join(slices.Sorted(maps.Keys(openers)), ", "))
	}
	return openers[use](config, files)
}

func openFilesystem(config jsonx.Raw, files filesystem.Files) (adapter.Adapter, error) {
	if err := adapter.DecodeConfig("filesystem", config, &struct{}{}, "no settings"); err != nil {
		return nil, err
	}
	return filesystem.New(files), nil
}
