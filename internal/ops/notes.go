package ops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
)

// maxNotes keeps a reply short and cheap, however wrong the arguments are.
const maxNotes = 50

// notes are the problems or the warnings of one call.
type notes struct {
	texts []string
	count int
}

func (n *notes) add(text func() string) {
	if n.count++; n.count <= maxNotes {
		n.texts = append(n.texts, text())
	}
}

func (n *notes) list() []string {
	if n.count > maxNotes {
		return append(slices.Clip(n.texts), "and more")
	}
	return n.texts
}

func (d *decoder) enter(s segment) { d.path = append(d.path, s) }
func (d *decoder) leave()          { d.path = d.path[:len(d.path)-1] }

// where writes the path as in steps[2].id.
func (d *decoder) where() string {
	if len(d.path) == 0 {
		return "the arguments"
	}
	var text strings.Builder
	for i, s := range d.path {
		switch {
		case s.index >= 0:
			fmt.Fprintf(&text, "[%d]", s.index)
		case i == 0:
			fmt.Fprintf(&text, "%.60s", s.name)
		default:
			fmt.Fprintf(&text, ".%.60s", s.name)
		}
	}
	return text.String()
}

func (d *decoder) problem(format string, args ...any) {
	d.problems.add(func() string { return d.where() + " " + fmt.Sprintf(format, args...) })
}

func (d *decoder) warn(name string, text func() string) {
	d.enter(segment{name, -1})
	d.warnings.add(func() string { return fmt.Sprintf("Argument %q %s.", d.where(), text()) })
	d.leave()
}

func (d *decoder) unknown(name string, s *shape) {
	hint := func() string {
		var known []string
		for _, f := range s.fields {
			if !f.unlisted {
				known = append(known, f.name)
			}
		}
		if known == nil {
			return ""
		}
		return fmt.Sprintf("; the nearest known name is %q", nearest(name, known))
	}
	if d.closed {
		d.problems.add(func() string { return fmt.Sprintf("%s has the unknown key %.60q%s", d.where(), name, hint()) })
		return
	}
	d.warn(name, func() string { return "is unknown and was ignored" + hint() })
}

func nearest(name string, known []string) string {
	name = strings.ToLower(shorten.To(name, 60))
	distance := func(to string) int { return levenshtein.ComputeDistance(name, strings.ToLower(to)) }
	return slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
}

func withArticle(typ string) string {
	switch typ {
	case typeInteger, typeArray, typeObject:
		return "an " + typ
	case "null":
		return typ
	}
	return "a " + typ
}

// withWarnings adds to the warnings of a compact reply and leaves its other
// bytes alone. A reply whose own warnings are not strings gets a second list.
func withWarnings(reply jsonx.Raw, warnings []string) jsonx.Raw {
	if len(warnings) == 0 {
		return reply
	}
	name := "warnings"
	if own := gjson.GetBytes(reply, name); own.Exists() {
		var earlier []string
		if jsonx.Unmarshal([]byte(own.Raw), &earlier) == nil {
			return slices.Concat(reply[:own.Index], jsonx.Must(append(earlier, warnings...)), reply[own.Index+len(own.Raw):])
		}
		name = "argumentWarnings"
	}
	return jsonx.Extend(reply, jsonx.Pair{Name: name, Value: jsonx.Must(warnings)})
}
