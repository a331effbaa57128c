package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/hub/backup"
)

func backupCommand() *cobra.Command {
	var keyFile string
	command := &cobra.Command{
		Use: "backup FILE", Short: "Write the whole hub, but for its secrets' key, to a new file", Args: takes(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return moveHub(cmd, "back up", "Saved", func(h *backup.Hub) (saved backup.Contents, note string, err error) {
				note = "The archive does not hold the key to the hub's secrets. Save that once with --key FILE, and keep it elsewhere."
				if keyFile != "" {
					note = "The key to the hub's secrets is in " + keyFile + ". Keep it apart from the archive."
					if err := h.SaveKey(cmd.Context(), keyFile); err != nil {
						return saved, "", err
					}
				}
				if saved, err = h.Save(cmd.Context(), args[0]); !saved.KeyApart {
					note = ""
				}
				return saved, note, err
			})
		},
	}
	command.Flags().StringVar(&keyFile, "key", "", "also write the secrets' key to this `FILE`")
	return command
}

func restoreCommand() *cobra.Command {
	var keyFile string
	command := &cobra.Command{
		Use: "restore FILE", Short: "Fill an empty store from a backup", Args: takes(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			info, err := file.Stat()
			if err != nil {
				return err
			}
			archive, err := backup.Check(file, info.Size())
			if err != nil {
				return fmt.Errorf("cannot restore %s: %w", args[0], err)
			}
			if err := useKey(archive, keyFile); err != nil {
				return fmt.Errorf("cannot use the key file %s: %w", keyFile, err)
			}
			return moveHub(cmd, "restore into", "Restored", func(h *backup.Hub) (backup.Contents, string, error) {
				if err := h.Restore(cmd.Context(), archive); err != nil {
					return archive.Contents, "", err
				}
				note, err := h.KeyNote(cmd.Context(), archive)
				return archive.Contents, note, err
			})
		},
	}
	command.Flags().StringVar(&keyFile, "key", "", "the `FILE` that holds the secrets' key, from backup --key")
	return command
}

// useKey reads no key for an archive that needs none, as backup then wrote no file.
func useKey(archive *backup.Archive, path string) error {
	if path == "" || !archive.KeyApart {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return archive.UseKey(text)
}

// moveHub runs move on the store that the settings name, and reports what it moved.
func moveHub(cmd *cobra.Command, doing, done string, move func(*backup.Hub) (moved backup.Contents, note string, err error)) error {
	settings, err := app.ReadSettings(os.Getenv)
	if err != nil {
		return err
	}
	_, remote, err := resolveHub(cmd, settings)
	if err != nil {
		return err
	}
	if remote.URL != "" {
		return fmt.Errorf("cannot %s %s over HTTP; set STEPWELL_HOME or STEPWELL_TABLE to its store, and add --local", doing, remote.URL)
	}
	backends, err := openBackends(cmd.Context(), settings)
	if err != nil {
		return err
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Using", backends.Name)
	var moved backup.Contents
	var note string
	h, err := backup.NewHub(backends.DB, backends.Keys)
	if err == nil {
		moved, note, err = move(h)
	}
	if err := errors.Join(err, backends.Close()); err != nil {
		return fmt.Errorf("cannot %s %s: %w", doing, backends.Name, err)
	}
	if note != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), note)
	}
	if wantJSON(cmd) {
		return printJSON(cmd.OutOrStdout(), jsonx.Must(moved))
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s %d records and %d files, in format %d.\n", done, moved.Items, moved.Blobs, moved.Format)
	return nil
}
