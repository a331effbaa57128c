package project

import "slices"

// Empty reports whether the settings bind no name.
func (s Settings) Empty() bool { return len(s.Adapters)+len(s.Handlers)+len(s.Notifiers) == 0 }

// Portable returns the settings that mean the same on another machine, and the
// places in the file of the commands and modules that it left out.
func (s Settings) Portable() (portable Settings, local []string) {
	portable = Settings{Adapters: map[string]Adapter{}, Handlers: map[string]Handler{}, Notifiers: s.Notifiers}
	for name, a := range s.Adapters {
		if _, _, isModule := Module(a.Use); isModule {
			local = append(local, "adapters."+name)
		} else {
			portable.Adapters[name] = a
		}
	}
	for name, h := range s.Handlers {
		if h.Local() {
			local = append(local, "handlers."+name)
		} else {
			portable.Handlers[name] = h
		}
	}
	slices.Sort(local)
	return portable, local
}
