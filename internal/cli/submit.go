package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/library/project"
	"github.com/stepwell/stepwell/internal/library/workflows"
)

type submission struct {
	Source     string            `json:"source"`
	Language   string            `json:"language"`
	Files      map[string]string `json:"files,omitempty"`
	Settings   project.Settings  `json:"settings,omitempty"`
	KeepFields bool              `json:"keepFields"`
}

// submit is register for a remote hub, which checks the sources again.
func submit(cmd *cobra.Command, out io.Writer, h *hub, bundles []*workflows.Bundle) error {
	for _, b := range bundles {
		if len(b.Def.Extensions) > 0 {
			return fmt.Errorf("%s has extensions, which are code on this machine and cannot be sent to a hub; "+
				"use a url or lambda handler or a runner, or pass --local; nothing was registered", printable(b.Def.ID))
		}
	}
	for _, b := range bundles {
		settings, local := b.Settings.Portable()
		reply, err := h.Call(cmd.Context(), "create_workflow", struct {
			Workflow submission `json:"workflow"`
		}{submission{b.Source, "yaml", b.Files, settings, true}})
		if err != nil {
			return fmt.Errorf("cannot register %s: %w", printable(b.Def.ID), err)
		}
		if len(local) > 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning: not sent, as they are code on this machine:", printable(strings.Join(local, ", ")))
		}
		for _, warning := range reply.Get("warnings").Array() {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", printable(warning.Str))
		}
		fmt.Fprintf(out, "Registered %s (version %d) in %s\n", printable(b.Def.ID), reply.Get("workflow.version").Int(), h)
	}
	return nil
}
