package project

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/joho/godotenv"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const (
	sourceEnv    = "env"
	sourceDotenv = "dotenv"

	referenceStart = "${secret:"
	nameCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
)

// serverPrefixes start the names of the server's own settings and credentials.
var serverPrefixes = []string{"STEPWELL_", "REALM_", "AWS_", "RUNYARD_", "SMITHERS_HUB_", "HUB_TOKEN"}

// SecretSources says where a local server finds secrets outside its store.
type SecretSources struct {
	// Sources holds env and dotenv in order of preference. Nil means both, in
	// that order; empty means neither.
	Sources []string `json:"sources,omitzero"`
	// Dotenv is a path from the project's root; "" means .env.
	Dotenv string `json:"dotenv,omitzero"`
}

// SecretNames lists the secrets that the settings refer to, sorted.
func (s Settings) SecretNames() []string {
	var names []string
	for _, config := range s.configs() {
		// Parse has refused malformed references.
		_, _ = Expand(config, func(name string) (string, error) {
			names = append(names, name)
			return "", nil
		})
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Expand replaces ${secret:NAME} and $$ in config's string values. A secret's
// own text is never expanded. An error from lookup is returned as it is.
func Expand(config jsonx.Raw, lookup func(name string) (string, error)) (jsonx.Raw, error) {
	if !bytes.Contains(config, []byte("$")) {
		return config, nil
	}
	var out bytes.Buffer
	decoder := jsontext.NewDecoder(bytes.NewReader(config), jsontext.AllowInvalidUTF8(true))
	encoder := jsontext.NewEncoder(&out, jsontext.AllowInvalidUTF8(true))
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return bytes.TrimSpace(out.Bytes()), nil
		}
		if err != nil {
			return nil, err
		}
		parent, count := decoder.StackIndex(decoder.StackDepth())
		if isKey := parent == '{' && count%2 == 1; token.Kind() == '"' && !isKey {
			text, err := expandText(token.String(), lookup)
			if err != nil {
				return nil, err
			}
			token = jsontext.String(text)
		}
		if err := encoder.WriteToken(token); err != nil {
			return nil, err
		}
	}
}

func expandText(text string, lookup func(name string) (string, error)) (string, error) {
	var out strings.Builder
	for {
		at := strings.IndexByte(text, '$')
		if at < 0 {
			return out.String() + text, nil
		}
		out.WriteString(text[:at])
		reference, ok := strings.CutPrefix(text[at:], referenceStart)
		if !ok {
			out.WriteByte('$')
			text = strings.TrimPrefix(text[at+1:], "$")
			continue
		}
		name, rest, closed := strings.Cut(reference, "}")
		if !closed || name == "" || strings.Trim(name, nameCharacters) != "" {
			return "", errors.New("a secret reference is malformed; write ${secret:NAME} with A-Z, 0-9 and _ in the name, or $$ for a dollar sign")
		}
		value, err := lookup(name)
		if err != nil {
			return "", err
		}
		out.WriteString(value)
		text = rest
	}
}

// LocalSecret looks for a secret in the environment and in the dotenv file of
// the project at root ("" for none). An empty value counts as absent. The
// server's own settings are never found, so that no workflow can send them away.
func LocalSecret(root string, sources SecretSources, name string) (string, bool, error) {
	upper := strings.ToUpper(name)
	if slices.ContainsFunc(serverPrefixes, func(prefix string) bool { return strings.HasPrefix(upper, prefix) }) {
		return "", false, nil
	}
	order := sources.Sources
	if order == nil {
		order = []string{sourceEnv, sourceDotenv}
	}
	for _, source := range order {
		var value string
		switch {
		case source == sourceEnv:
			value = os.Getenv(name)
		case source == sourceDotenv && root != "":
			values, err := readDotenv(sources.DotenvPath(root))
			if err != nil {
				return "", false, err
			}
			value = values[name]
		}
		if value != "" {
			return value, true, nil
		}
	}
	return "", false, nil
}

// DotenvPath returns where the dotenv file of the project at root would be.
func (s SecretSources) DotenvPath(root string) string { return under(root, cmp.Or(s.Dotenv, ".env")) }

func readDotenv(path string) (map[string]string, error) {
	text, err := readFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	values, err := godotenv.UnmarshalBytes(text)
	if err != nil {
		// The parser's message quotes the file, secrets and all.
		return nil, fmt.Errorf("%s is malformed; write one NAME=value a line, and close every quote", path)
	}
	return values, nil
}
