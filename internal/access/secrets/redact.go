package secrets

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const (
	// Redacted takes a secret's place.
	Redacted = "[redacted:secret]"
	// MinBytes is the length of the shortest secret. To redact a shorter one would mangle ordinary data.
	MinBytes = 6
	// CodeHeld is the code of a refusal of what holds a secret's value and may not be changed.
	CodeHeld = "holds_secret"
)

// Redactor finds secrets and takes them out. It is immutable, and a nil one knows none.
type Redactor struct {
	generation string
	matchers   []*matcher
}

// NewRedactor returns a Redactor of the given values, which it names by their positions.
func NewRedactor(values ...string) *Redactor {
	named := make(map[string]string, len(values))
	for i, value := range values {
		named[strconv.Itoa(i)] = value
	}
	return new(Redactor).With(named)
}

// With returns a Redactor that also knows these values, by their names. It costs only what they do.
func (r *Redactor) With(values map[string]string) *Redactor {
	var more Redactor
	if r != nil {
		more = *r
	}
	if m := newMatcher(values); len(m.forms) > 0 {
		more.matchers = append(slices.Clip(more.matchers), m)
	}
	return &more
}

// Generation names the state of the store that r was made from; it is "" for a store that has never held a secret.
func (r *Redactor) Generation() string {
	if r == nil {
		return ""
	}
	return r.generation
}

// Idle reports whether r knows no value.
func (r *Redactor) Idle() bool { return r == nil || len(r.matchers) == 0 }

// Continues reports whether a secret may go on past the end of a line, which must then be redacted together with the next.
func (r *Redactor) Continues(line string) bool { return !r.Idle() && wraps(line) }

// Text is JSON for plain text. Secrets that overlap are replaced as one.
func (r *Redactor) Text(text string) string { return r.text(text, nil) }

func (r *Redactor) text(text string, names found) string {
	if r.Idle() {
		return text
	}
	spans := search{matchers: r.matchers, found: names}.find(text, layers)
	if len(spans) == 0 {
		return text
	}
	var out strings.Builder
	done := 0
	// An earlier marker counts as a secret, so that it is never split.
	for _, s := range merge(append(spans, occurrences(text, Redacted)...)) {
		out.WriteString(text[done:s.start])
		out.WriteString(Redacted)
		done = s.end
	}
	return out.String() + text[done:]
}

// JSON returns raw with every secret replaced; it is raw itself when there is none.
func (r *Redactor) JSON(raw jsonx.Raw) jsonx.Raw { return r.json(raw, nil) }

func (r *Redactor) json(raw jsonx.Raw, names found) jsonx.Raw {
	if r.Idle() || bytes.IndexByte(raw, '\\') < 0 && len(search{matchers: r.matchers}.find(string(raw), layers)) == 0 {
		return raw
	}
	edits, err := r.edits(raw, names)
	if err != nil {
		return jsonx.Raw(r.text(string(raw), names))
	}
	if edits == nil {
		return raw
	}
	var out jsonx.Raw
	done := 0
	for _, e := range edits {
		out = append(append(out, raw[done:e.start]...), jsonx.Must(e.text)...)
		done = e.end
	}
	return append(out, raw[done:]...)
}

// Fault returns a copy of err without secrets; nil stays nil.
func (r *Redactor) Fault(err *fault.Error) *fault.Error {
	if err == nil {
		return nil
	}
	clean := *err
	clean.Code, clean.Message, clean.Details = r.Text(err.Code), r.Text(err.Message), r.JSON(err.Details)
	return &clean
}

// Held returns the names of the secrets that JSON would take out of raw.
func (r *Redactor) Held(raw jsonx.Raw) []string {
	if r.Idle() {
		return nil
	}
	names := found{}
	r.json(raw, names)
	return slices.Sorted(maps.Keys(names))
}

const (
	scanBytes = 4 << 20
	// escapedBytes is how long a byte is when escaped, as in \u0041.
	escapedBytes = 6
)

// Editable reports whether a file is text, so that redacting it does not break it.
func Editable(data []byte) bool { return bytes.IndexByte(data, 0) < 0 }

// Reach is how far two parts of a file must overlap for each secret to be whole in one of them.
func (r *Redactor) Reach() (n int) {
	for _, m := range r.matchers {
		n = max(n, m.longest*escapedBytes)
	}
	return n
}

// Scan is Held for a file of any size and type, in bounded memory. It stops at the end of content, or at once if r is idle.
func (r *Redactor) Scan(content io.Reader) ([]string, error) {
	if r.Idle() {
		return nil, nil
	}
	s := search{matchers: r.matchers, found: found{}}
	var part bytes.Buffer
	for {
		_, err := io.CopyN(&part, content, scanBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		// A large binary file is full of what looks like escapes, and following them all would take many times as long.
		depth := layers
		if err == nil && !Editable(part.Bytes()) {
			depth = 1
		}
		if s.find(part.String(), depth); err != nil {
			return slices.Sorted(maps.Keys(s.found)), nil
		}
		part.Next(max(0, part.Len()-r.Reach()))
	}
}

// Refusal refuses something, such as "The argument params", for holding the named secrets.
func Refusal(what string, names []string) *fault.Error {
	return fault.Invalid("%s holds the value of the secret %s, which is never stored. Take the value out: a step gets a secret that its workflow declares. "+
		"If the value is not secret, an admin can call delete_secret.", what, strings.Join(names, " and ")).
		Coded(CodeHeld).
		With(struct {
			Secrets []string `json:"secrets"`
		}{names})
}

// Refuse returns the Refusal of raw if it holds a secret, and otherwise nil.
func (r *Redactor) Refuse(what string, raw jsonx.Raw) error {
	if names := r.Held(raw); len(names) > 0 {
		return Refusal(what, names)
	}
	return nil
}
