package awsmodeltest

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

func (s *service) check(operation string, input any) []string {
	op, ok := s.Operations[operation]
	if !ok {
		return []string{fmt.Sprintf("there is no operation %q", operation)}
	}
	w := walker{service: s}
	w.value(operation, op.Input.Shape, input)
	return w.problems
}

type walker struct {
	*service
	problems []string
}

func (w *walker) fail(at, format string, args ...any) {
	w.problems = append(w.problems, at+": "+fmt.Sprintf(format, args...))
}

func (w *walker) within(at, what string, s shape, n float64) {
	if s.Min != nil && n < *s.Min {
		w.fail(at, "%s %v is under the minimum of %v", what, n, *s.Min)
	}
	if s.Max != nil && n > *s.Max {
		w.fail(at, "%s %v is over the maximum of %v", what, n, *s.Max)
	}
}

func (w *walker) value(at, shapeName string, value any) {
	s := w.Shapes[shapeName]
	object, isObject := value.(map[string]any)
	list, isList := value.([]any)
	switch {
	case s.Document:
	case isObject != (s.Type == "structure" || s.Type == "map"), isList != (s.Type == "list"), value == nil:
		w.fail(at, "%.80v is not a %s", value, s.Type)
	case s.Type == "structure":
		w.structure(at, s, object)
	case isObject:
		w.within(at, "size", s, float64(len(object)))
		for _, key := range slices.Sorted(maps.Keys(object)) {
			w.value(at+" key", s.Key.Shape, key)
			w.value(at+"."+key, s.Value.Shape, object[key])
		}
	case isList:
		w.within(at, "size", s, float64(len(list)))
		for i, item := range list {
			w.value(fmt.Sprintf("%s[%d]", at, i), s.Member.Shape, item)
		}
	default:
		w.scalar(at, s, fmt.Sprint(value))
	}
}

func (w *walker) structure(at string, s shape, object map[string]any) {
	missing := slices.Clone(s.Required)
	for _, given := range slices.Sorted(maps.Keys(object)) {
		name := given
		if _, exact := s.Members[name]; !exact && name != "" {
			name = strings.ToLower(name[:1]) + name[1:]
		}
		if m, known := s.Members[name]; known {
			missing = slices.DeleteFunc(missing, func(required string) bool { return required == name })
			w.value(at+"."+given, m.Shape, object[given])
		} else {
			w.fail(at, "there is no member %s", given)
		}
	}
	for _, name := range missing {
		w.fail(at, "%s is required", name)
	}
	if s.Union && len(object) != 1 {
		w.fail(at, "exactly one member must be set")
	}
}

func (w *walker) scalar(at string, s shape, text string) {
	switch s.Type {
	case "string":
		w.within(at, "length", s, float64(utf8.RuneCountInString(text)))
		if s.Enum != nil && !slices.Contains(s.Enum, text) {
			w.fail(at, "%.80q is not one of %v", text, s.Enum)
		}
		if matched, err := Matches(s.Pattern, text); err != nil {
			w.fail(at, "%v", err)
		} else if !matched {
			w.fail(at, "%.80q does not match %s", text, s.Pattern)
		}
	case "blob":
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			w.fail(at, "%v", err)
		}
		w.within(at, "length", s, float64(len(data)))
	case "integer", "long", "float", "double":
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || (s.Type == "integer" || s.Type == "long") && n != math.Trunc(n) {
			w.fail(at, "%.80q is not of type %s", text, s.Type)
		}
		w.within(at, "value", s, n)
	case "boolean":
		if text != "true" && text != "false" {
			w.fail(at, "%.80q is not a boolean", text)
		}
	}
}

var patterns sync.Map

// Matches reports whether all of text matches one of AWS's patterns, which are Java's. An empty pattern admits anything.
func Matches(pattern, text string) (bool, error) {
	if pattern == "" {
		return true, nil
	}
	once, _ := patterns.LoadOrStore(pattern, sync.OnceValues(func() (*regexp2.Regexp, error) {
		return regexp2.Compile(`\A(?:`+pattern+`)\z`, regexp2.None)
	}))
	compiled, err := once.(func() (*regexp2.Regexp, error))()
	if err != nil {
		return false, err
	}
	return compiled.MatchString(text)
}
