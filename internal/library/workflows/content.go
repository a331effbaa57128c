package workflows

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/project"
)

// LanguageHandler starts the handler of the step that runs a Bundle's Source; its Language follows.
const LanguageHandler = "language:"

const (
	languageYAML    = "yaml"
	defaultLanguage = "tsx"
	maxCodeBytes    = 500 << 10
	// maxShownFiles keeps a reply, which MCP carries twice, inside Lambda's limit.
	maxShownFiles = 1 << 20
)

// content is what an author wrote.
type content struct {
	Language string            `json:"language"`
	Code     string            `json:"code"`
	Files    map[string]string `json:"files,omitempty"`
}

func (b *Bundle) content() content {
	return content{cmp.Or(b.Language, languageYAML), b.Source, b.Files}
}

// label is the version that a file gives itself.
func (b *Bundle) label() jsonx.Raw {
	if b.Language != "" {
		return nil
	}
	return b.Def.Version
}

func (c content) sha256() string { return digest.Of([]byte(c.Code)) }

// sourceID is the bundleId that the content has once it is published for a slug.
func (c content) sourceID(slug string) string {
	return "wfb_" + digest.Of(append(jsonx.Must(slug), jsonx.Must(c)...))[:20]
}

// revised returns c with what p gives in its place. Files are replaced one by one.
func (c content) revised(p Program) (content, error) {
	if len(p.Source) > maxCodeBytes {
		return c, fault.TooLarge("The source has %d bytes, and the limit is %d KiB. Make it smaller.", len(p.Source), maxCodeBytes>>10)
	}
	if p.Source != "" {
		if c.Code = p.Source; isWorkflowFile(p.Source) {
			c.Language = languageYAML
		}
	}
	c.Language = strings.ToLower(strings.TrimPrefix(cmp.Or(p.Language, c.Language, defaultLanguage), "."))
	if c.Language == "yml" || c.Language == "json" {
		c.Language = languageYAML
	}
	if !isToken(c.Language, 32) {
		return c, refuse(fmt.Sprintf("language must be a short name such as yaml, tsx or sh, not %.60q", c.Language))
	}
	if c.Language != languageYAML {
		if c.Files = nil; len(p.Files) > 0 {
			return c, refuse(fmt.Sprintf("files go only with YAML, and this source is %s", c.Language))
		}
		return c, nil
	}
	files := map[string]string{}
	maps.Copy(files, c.Files)
	for name, text := range p.Files {
		files[path.Clean(name)] = text
	}
	c.Files = files
	return c, nil
}

// isToken reports whether text is a name that is safe in a URL and as a file's name.
func isToken(text string, limit int) bool {
	const characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	return text != "" && len(text) <= limit && text[0] != '.' && strings.Trim(text, characters) == ""
}

// isWorkflowFile reports whether source opens with "{", or has an outermost
// line that starts with a key that every workflow file needs. It parses
// nothing, so a broken file is still YAML and is refused with its errors.
func isWorkflowFile(source string) bool {
	margin := -1
	for line := range strings.Lines(strings.TrimPrefix(source, "\ufeff")) {
		text := strings.TrimLeft(line, " \t\r\n")
		if text == "" || text[0] == '#' || strings.HasPrefix(text, "---") {
			continue
		}
		indent := len(line) - len(text)
		if margin < 0 {
			if margin = indent; text[0] == '{' {
				return true
			}
		}
		key, _, ok := strings.Cut(text, ":")
		if ok && indent <= margin && slices.Contains([]string{"id", "name", "version", "steps"}, strings.Trim(key, `"' `)) {
			return true
		}
	}
	return false
}

// check makes a bundle of the content. It belongs to the project of previous, which may be nil, or else to the server's.
func (s *Service) check(c content, previous *Bundle) (b *Bundle, warnings []string, err error) {
	b = &Bundle{Source: c.Code}
	switch {
	case previous != nil && (previous.Root != "" || !previous.Settings.Empty()):
		b.Settings, b.Root, b.Dir = previous.Settings, previous.Root, previous.Dir
	case s.project != nil:
		b.Settings, b.Root, b.Dir = s.project.Settings, s.project.Root, s.project.Root
	}
	if c.Language != languageYAML {
		b, err = b.wrap(c.Language)
		return b, nil, err
	}
	b, diagnostics := b.load("source", func(rel string) ([]byte, error) {
		text, ok := c.Files[rel]
		if !ok {
			return nil, fmt.Errorf("%w among the workflow's files", fs.ErrNotExist)
		}
		return []byte(text), nil
	})
	if b == nil {
		return nil, nil, refuse(diagnostics.Errors().Strings()...)
	}
	if previous != nil && slices.Equal(b.Def.Extensions, previous.Def.Extensions) {
		b.Extensions = previous.Extensions
		b.seal(b.Def)
	}
	return b, diagnostics.Strings(), nil
}

// wrap makes b's Source the one step of a workflow that has no id and no name yet.
func (b *Bundle) wrap(language string) (*Bundle, error) {
	def, diagnostics := definition.Load(language, fmt.Appendf(nil,
		`{"id":"code","name":"code","version":1,"steps":{"main":{"description":"Run the workflow's source.","execution":"auto","handler":%q}}}`,
		LanguageHandler+language), nil)
	if def == nil {
		return nil, refuse(diagnostics.Errors().Strings()...)
	}
	def.ID, def.Name = "", ""
	// Code calls no adapter, so it has no claim on the secrets that adapters refer to.
	b.Language, b.Settings = language, project.Settings{Secrets: b.Settings.Secrets}
	return b.seal(def), nil
}

// shownFiles is a source's files in a reply.
type shownFiles struct {
	Files map[string]string `json:"files,omitempty"`
	// OmittedFiles did not fit; the file argument fetches one.
	OmittedFiles []string `json:"omittedFiles,omitempty"`
}

// show returns the one named file, or as many as fit.
func (c content) show(only string) (shownFiles, error) {
	if only != "" {
		text, ok := c.Files[only]
		if !ok {
			return shownFiles{}, fault.NotFound("The source has no file %.200q. Leave file out to see its files.", only)
		}
		return shownFiles{Files: map[string]string{only: text}}, nil
	}
	shown, room := shownFiles{Files: map[string]string{}}, maxShownFiles
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		if text := c.Files[name]; len(text) <= room {
			shown.Files[name], room = text, room-len(text)
		} else {
			shown.OmittedFiles = append(shown.OmittedFiles, name)
		}
	}
	return shown, nil
}
