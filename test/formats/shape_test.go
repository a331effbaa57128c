package formats_test

import (
	"bytes"
	"cmp"
	"encoding"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/storage/journal"
)

const shapeFile = "testdata/fold.txt"

// The file lists what the fold that it names reads and writes. Raising journal.Fold lets this test write it again.
func TestTheFoldIsRaisedWhenItChanges(t *testing.T) {
	shape := slices.Concat(
		members("entry", reflect.TypeFor[engine.Entry](), nil),
		members("state", reflect.TypeFor[engine.State](), nil),
		foldedRuns(t),
	)
	text, err := os.ReadFile(shapeFile)
	must(t, err)
	pinned, fold := strings.Split(strings.TrimSpace(string(text)), "\n"), 0
	_, err = fmt.Sscanf(pinned[0], "fold %d", &fold)
	must(t, err)
	gone, added := without(pinned[1:], shape), without(shape, pinned)
	for _, line := range gone {
		if strings.HasPrefix(line, "entry") {
			t.Fatalf("stored entries have %q, which must never be renamed, removed or given another type", line)
		}
	}
	switch {
	case journal.Fold > fold && os.Getenv("CI") == "":
		must(t, os.WriteFile(shapeFile, fmt.Appendf(nil, "fold %d\n%s\n", journal.Fold, strings.Join(shape, "\n")), 0o600))
		t.Logf("wrote %s; commit it", shapeFile)
	case journal.Fold != fold || len(gone)+len(added) > 0:
		t.Errorf("%s is for fold %d. Set journal.Fold to %d, run this test again and commit the file.\ngone: %q\nadded: %q", shapeFile, fold, fold+1, gone, added)
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// members lists the path and kind of each leaf in a type's JSON.
func members(path string, typ reflect.Type, within []reflect.Type) (lines []string) {
	leaf := func(kind any) []string { return []string{fmt.Sprint(path, " ", kind)} }
	switch {
	case typ.Kind() == reflect.Pointer:
		return members(path, typ.Elem(), within)
	case typ == reflect.TypeFor[jsonx.Raw]():
		return leaf("json")
	case reflect.PointerTo(typ).Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return leaf("text")
	case typ.Kind() == reflect.Slice, typ.Kind() == reflect.Map:
		return members(path+".*", typ.Elem(), within)
	case typ.Kind() != reflect.Struct:
		return leaf(typ.Kind())
	case slices.Contains(within, typ):
		return leaf("nested")
	}
	for field := range typ.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			lines = append(lines, members(path, field.Type, within)...)
		case name != "-" && field.IsExported():
			lines = append(lines, members(path+"."+cmp.Or(name, field.Name), field.Type, append(within, typ))...)
		}
	}
	return append(leaf("object"), lines...)
}

// foldedRuns digests the states of format 1's runs, which shows a change to Apply that leaves the types alone.
func foldedRuns(t *testing.T) (lines []string) {
	r := unpack(t, firstRelease)
	for _, name := range r.names() {
		export, err := journal.ReadExport(bytes.NewReader(r.file(t, "exports/"+name+".jsonl")))
		must(t, err)
		head, err := export.Verify("", func(hash string, data []byte) (*definition.Definition, error) {
			bundle, err := workflows.DecodeBundle(hash, data)
			must(t, err)
			return bundle.Def, nil
		})
		must(t, err)
		lines = append(lines, fmt.Sprintf("run %s %.16s", name, digest.Of(jsonx.Must(head.State))))
	}
	return lines
}
