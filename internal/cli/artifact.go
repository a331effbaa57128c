package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/digest"
)

func artifactCommand() *cobra.Command {
	download := declared{
		use: "download ARTIFACT", short: "Save a run's file", tool: "download_artifact", args: "artifactId",
		view: view{show: func(io.Writer, gjson.Result) {}}, then: saveArtifact,
	}.command()
	download.Flags().StringP("output", "o", "", "the `file` to create, or - for standard output (default: the artifact's name)")
	download.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if name, _ := cmd.Flags().GetString("output"); name == "-" && wantJSON(cmd) {
			return usageError(cmd, errors.New("--json and --output - both need standard output"))
		}
		return nil
	}
	search := declared{
		use: "list", short: "Find files of any run", tool: "search_artifacts", flags: "query,q", paged: true,
		view: view{rows: "artifacts", columns: "id name run=runId bytes=sizeBytes type=mimeType created=createdAt", none: "No artifacts."},
	}.command()
	return group("artifact", "Find and download runs' files", search, download)
}

func saveArtifact(cmd *cobra.Command, _ *hub, artifact gjson.Result) error {
	name, _ := cmd.Flags().GetString("output")
	switch name {
	case "-":
		return copyArtifact(cmd.Context(), cmd.OutOrStdout(), artifact)
	case "":
		// Whoever made the run chose the name, so it picks no folder and plants no dot file.
		name = strings.TrimLeft(filepath.Base(artifact.Get("name").Str), ".")
		if !filepath.IsLocal(name) {
			return errors.New("the artifact's name cannot be a file's; choose one with --output")
		}
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists; remove it, or choose another name with --output", printable(name))
	} else if err != nil {
		return err
	}
	if err := errors.Join(copyArtifact(cmd.Context(), file, artifact), file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Saved %s (%s)\n", printable(name), count(int(artifact.Get("sizeBytes").Int()), "byte"))
	return nil
}

func copyArtifact(ctx context.Context, w io.Writer, artifact gjson.Result) error {
	content, err := openArtifact(ctx, artifact)
	if err != nil {
		return err
	}
	defer content.Close()
	sum, _, err := digest.Read(io.TeeReader(io.LimitReader(content, artifact.Get("sizeBytes").Int()), w))
	if err == nil && sum != artifact.Get("sha256").Str {
		return errors.New("the bytes do not match the artifact's SHA-256; try again")
	}
	return err
}

func openArtifact(ctx context.Context, artifact gjson.Result) (io.ReadCloser, error) {
	if content := artifact.Get("content"); content.Exists() {
		return io.NopCloser(strings.NewReader(content.Str)), nil
	}
	if path := artifact.Get("path").Str; path != "" {
		return os.Open(path)
	}
	// The link is signed, so it gets no token and appears in no error.
	link, err := url.Parse(artifact.Get("downloadUrl").Str)
	if err != nil {
		return nil, errors.New("the hub gave no usable link")
	}
	content, err := httpcall.Client{Follow: func(_, _ *http.Request) error { return nil }}.Open(ctx, link.String())
	if err != nil {
		return nil, fmt.Errorf("cannot download from %s: %w; try again", link.Host, err)
	}
	return content, nil
}
