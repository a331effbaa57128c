package definition

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/stepwell/stepwell/internal/core/shorten"
)

// Diagnostic is one problem in a file. Lines and columns count from 1.
type Diagnostic struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Code    string `json:"code"`
	Message string `json:"message"`
	// Warning says that the file loads all the same.
	Warning bool `json:"warning,omitzero"`
}

func (d Diagnostic) String() string { return fmt.Sprintf("%s:%d: %s", d.File, d.Line, d.Message) }

// Diagnostics are sorted by line.
type Diagnostics []Diagnostic

// Errors returns the problems that stop the file from loading.
func (ds Diagnostics) Errors() Diagnostics {
	return slices.DeleteFunc(slices.Clone(ds), func(d Diagnostic) bool { return d.Warning })
}

// Warnings returns the problems that do not.
func (ds Diagnostics) Warnings() Diagnostics {
	return slices.DeleteFunc(slices.Clone(ds), func(d Diagnostic) bool { return !d.Warning })
}

// Strings returns each problem as "file:line: message".
func (ds Diagnostics) Strings() []string {
	lines := make([]string, len(ds))
	for i, d := range ds {
		lines[i] = d.String()
	}
	return lines
}

// The codes that more than one rule reports.
const (
	codeSyntax    = "YAML_INVALID"
	codeLimit     = "LIMIT_EXCEEDED"
	codeMissing   = "MISSING_KEY"
	codeValue     = "INVALID_VALUE"
	codeReference = "UNKNOWN_REFERENCE"
	codeSchema    = "INVALID_SCHEMA"
	codeCondition = "INVALID_CONDITION"
	codeFile      = "FILE_UNREADABLE"
	codeKey       = "UNKNOWN_KEY"
	codeDeadGate  = "DEAD_GATE_CONFIG"
	codePath      = "PATH_UNRESOLVABLE"
	codeFilter    = "FILTER_UNKNOWN"
)

// position is a place in a file.
type position struct{ line, column int }

// report collects one file's diagnostics.
type report struct {
	file             string
	list             Diagnostics
	errors, warnings int
	hints            int
}

func (r *report) fail(at position, code, format string, args ...any) {
	r.errors++
	r.add(at, r.errors, false, code, format, args)
}

func (r *report) warn(at position, code, format string, args ...any) {
	r.warnings++
	r.add(at, r.warnings, true, code, format, args)
}

func (r *report) add(at position, count int, warning bool, code, format string, args []any) {
	if count > maxDiagnostics+1 {
		return
	}
	if count > maxDiagnostics {
		code, format, args = codeLimit, "more problems follow; fix these %d and check again", []any{maxDiagnostics}
	}
	message := shorten.Marked(fmt.Sprintf(format, args...), 1000)
	r.list = append(r.list, Diagnostic{r.file, max(at.line, 1), max(at.column, 1), code, message, warning})
}

func (r *report) sorted() Diagnostics {
	slices.SortStableFunc(r.list, func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return slices.Compact(r.list)
}

// hint is didYouMean, until there are too many problems to be worth the search.
func (r *report) hint(name string, known []string) string {
	if r.hints++; r.hints > maxDiagnostics {
		return ""
	}
	return didYouMean(name, known)
}

// didYouMean returns a clause that offers the nearest known name, or "" if none is near.
func didYouMean(name string, known []string) string {
	if len(name) > 64 {
		return ""
	}
	best, least := "", 2+min(len(name)/4, 2)
	for _, k := range known {
		if max(len(k)-len(name), len(name)-len(k)) >= least {
			continue
		}
		d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(k))
		if d < least || d == least && k < best {
			best, least = k, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
