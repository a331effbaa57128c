package workflows

import (
	"maps"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/ops"
)

// withSettings returns b with a caller's settings laid over its own, name by name.
// Nothing that arrives over the network may name a program on the server, or where it reads secrets.
func (b *Bundle) withSettings(caller ops.Caller, sent jsonx.Raw) (*Bundle, error) {
	if !caller.Has(ops.Admin) {
		return nil, fault.Forbidden("Only an admin may give a workflow settings. Leave them out, or ask the operator.")
	}
	if b.Language != "" {
		return nil, refuse("settings go only with YAML")
	}
	settings, err := project.Parse("settings", sent)
	if err != nil {
		return nil, refuse(strings.Split(err.Error(), "\n")...)
	}
	if _, local := settings.Portable(); len(local) > 0 {
		return nil, refuse("settings cannot name a command or a module, as " + local[0] + " does; use a url or lambda handler, or a runner")
	}
	if gjson.GetBytes(sent, "secrets").Exists() {
		return nil, refuse("settings cannot say where secrets are read; store them with set_secret")
	}
	next := *b
	next.Settings.Adapters = overlaid(b.Settings.Adapters, settings.Adapters)
	next.Settings.Handlers = overlaid(b.Settings.Handlers, settings.Handlers)
	next.Settings.Notifiers = overlaid(b.Settings.Notifiers, settings.Notifiers)
	return next.seal(b.Def), nil
}

func overlaid[V any](under, over map[string]V) map[string]V {
	all := map[string]V{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}
