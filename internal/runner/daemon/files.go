package daemon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/connect/hubclient"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/runner/protocol"
)

const (
	maxArtifacts = 100
	// inlineBytes fits a request as base64, and redactedBytes is the most that is held in memory to be redacted.
	inlineBytes   = 700 << 10
	redactedBytes = 32 << 20
)

func (a *attempt) artifactsDir() string { return filepath.Join(a.home, "artifacts") }
func (a *attempt) usageFile() string    { return filepath.Join(a.home, "usage.jsonl") }

// holds asks the hub whether the claim is still this attempt's.
func (a *attempt) holds(ctx context.Context) error {
	var receipt protocol.Receipt
	request := hubclient.Request{Method: http.MethodPost, Path: "/runs/" + url.PathEscape(a.claim.RunID) + "/events", Body: a.claim.Ref, Repeatable: true}
	err := a.Hub.Do(ctx, request, &receipt)
	if err == nil && !receipt.Accepted {
		return errLost
	}
	return err
}

// uploadArtifacts uploads the regular files in the artifacts folder. It follows no link.
func (a *attempt) uploadArtifacts(ctx context.Context) (failures error) {
	files, count := os.DirFS(a.artifactsDir()), 0
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		if count++; count > maxArtifacts {
			return fmt.Errorf("only the first %d artifacts were uploaded", maxArtifacts)
		}
		if err := a.holds(ctx); err != nil {
			return err
		}
		if err := a.upload(ctx, name); err != nil {
			failures = errors.Join(failures, fmt.Errorf("the artifact %s was not uploaded: %w", name, err))
		}
		return nil
	})
	return errors.Join(failures, err)
}

func (a *attempt) upload(ctx context.Context, name string) error {
	file, err := os.OpenInRoot(a.artifactsDir(), name)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, redactedBytes+1))
	if err != nil {
		return err
	}
	var content io.ReaderAt = file
	if len(data) <= redactedBytes && secrets.Editable(data) {
		data = []byte(a.redactor.Text(string(data)))
		content = bytes.NewReader(data)
	} else if held, err := a.redactor.Scan(io.NewSectionReader(file, 0, 1<<62)); err != nil || len(held) > 0 {
		return cmp.Or(err, errors.New("it holds a secret or a value of the runner's env, and is binary or too large to be redacted"))
	}
	if c := a.claim; c.Turn != (protocol.Turn{}) {
		name = path.Join(c.Under(c.Task), name) // Every pass and item writes the same names.
	}
	in := struct {
		Name     string  `json:"name"`
		MimeType string  `json:"mimeType"`
		Content  *[]byte `json:"contentBase64,omitzero"`
		Size     int64   `json:"sizeBytes,omitzero"`
		SHA256   string  `json:"sha256,omitzero"`
	}{Name: a.redactor.Text(name), MimeType: mime.TypeByExtension(path.Ext(name))}
	if in.MimeType == "" {
		in.MimeType = http.DetectContentType(data)
	}
	if len(data) <= inlineBytes {
		in.Content = &data
		return a.post(ctx, "artifacts", in, nil)
	}
	if in.SHA256, in.Size, err = digest.Read(io.NewSectionReader(content, 0, 1<<62)); err != nil {
		return err
	}
	var out struct {
		Upload hubclient.Link `json:"upload"`
	}
	if err := a.post(ctx, "artifacts", in, &out); err != nil {
		return err
	}
	return a.Hub.Upload(ctx, out.Upload, io.NewSectionReader(content, 0, in.Size), in.Size)
}

// sendUsage sends each line of the usage file, if a command wrote one.
func (a *attempt) sendUsage(ctx context.Context) error {
	data, err := os.ReadFile(a.usageFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for line := range bytes.Lines(data) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		record := protocol.UsageRecord{Ref: a.claim.Ref}
		failed := jsonx.Unmarshal(line, &record.Usage)
		if failed == nil {
			failed = a.post(ctx, "usage", record, nil)
		}
		if failed != nil && err == nil {
			err = fmt.Errorf("a line of $STEPWELL_USAGE_FILE was not counted: %w", failed)
		}
	}
	return err
}
