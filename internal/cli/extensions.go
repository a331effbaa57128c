package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/library/project"
)

// extensionsModule is the flag that replaces every workflow's extensions. It holds an absolute path.
type extensionsModule string

func (m *extensionsModule) addFlag(cmd *cobra.Command) {
	cmd.Flags().Func("extensions-module", "JavaScript `file` of handlers and adapters, in place of every workflow's extensions", func(file string) error {
		if _, err := project.HashFile(file); err != nil {
			return fmt.Errorf("cannot read it: %w", err)
		}
		path, err := filepath.Abs(file)
		*m = extensionsModule(path)
		return err
	})
}
