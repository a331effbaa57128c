package clientconfig

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Entry says how a client starts the server.
type Entry struct {
	Name, Command string
	Args          []string
	// Home is the server's data folder. It is written when PinHome is set, or to correct an entry that names another.
	Home    string
	PinHome bool
}

// syntax reads and changes one kind of file.
type syntax interface {
	// get returns the decoded value at a path, or nil. It fails if the text does not parse.
	get(text string, path []string) (any, error)
	// set puts a literal at a path, and makes what is missing on the way.
	set(text string, path []string, literal string) (string, error)
}

// setting is one value of an entry. Its literal, a string or a list of them, is spelled alike in JSON and TOML.
type setting struct {
	key     []string
	literal string
	// ifPresent settings are corrected, and never added.
	ifPresent bool
}

func (c Client) settings(e Entry) ([]setting, error) {
	texts := append([]string{e.Command, e.Home}, e.Args...)
	for i, text := range texts {
		quoted, err := jsonx.Marshal(text)
		if err != nil {
			return nil, fmt.Errorf("%q cannot be written to a config: %w", text, err)
		}
		texts[i] = string(quoted)
	}
	var all []setting
	if c.typed {
		all = append(all, setting{key: []string{"type"}, literal: `"stdio"`})
	}
	return append(all,
		setting{key: []string{"command"}, literal: texts[0]},
		setting{key: []string{"args"}, literal: "[" + strings.Join(texts[2:], ", ") + "]"},
		setting{key: []string{"env", "STEPWELL_HOME"}, literal: texts[1], ifPresent: !e.PinHome},
	), nil
}

// Snippet returns a config that holds only the entry.
func (c Client) Snippet(e Entry) (string, error) { return c.edit("", e) }

// edit returns a config with the entry in it. Keys that a person added to the entry stay.
func (c Client) edit(config string, e Entry) (string, error) {
	text := strings.TrimPrefix(config, "\ufeff")
	mark := config[:len(config)-len(text)]
	path := func(key ...string) []string { return slices.Concat([]string{c.section, e.Name}, key) }

	settings, err := c.settings(e)
	if err != nil {
		return "", err
	}
	// Each client has its own word for a server's address.
	for _, key := range []string{"url", "serverUrl", "httpUrl"} {
		if address, err := c.syntax.get(text, path(key)); err != nil {
			return "", err
		} else if address != nil {
			return "", errors.New("it already reaches a server of that name by URL; remove that entry first")
		}
	}
	for _, s := range settings {
		var want any
		if err := jsonx.Unmarshal([]byte(s.literal), &want); err != nil {
			return "", err
		}
		have, err := c.syntax.get(text, path(s.key...))
		if err != nil {
			return "", err
		}
		if reflect.DeepEqual(have, want) || have == nil && s.ifPresent {
			continue
		}
		if text, err = c.syntax.set(text, path(s.key...), s.literal); err != nil {
			return "", err
		}
		if have, err = c.syntax.get(text, path(s.key...)); err != nil || !reflect.DeepEqual(have, want) {
			return "", fmt.Errorf("its layout leaves no place for %s", strings.Join(path(s.key...), "."))
		}
	}
	return mark + text, nil
}

// newline is the line ending that a text uses.
func newline(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// endLine ends a text's last line, if it is open.
func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + newline(text)
}

// indentAt is the indentation of the line that holds an offset.
func indentAt(text string, offset int) string {
	line := text[strings.LastIndexByte(text[:offset], '\n')+1:]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}
