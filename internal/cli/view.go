package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
)

// maxCell is the most characters in a table's cell. --json has the whole text.
const maxCell = 80

// view says how a reply is shown without --json. The zero value shows every field.
// Paths are gjson's. A list of them is separated by spaces, each as [label=]path,
// where a;b takes b if a is missing.
type view struct {
	// of is the path of the object that fields, or every field, is read from.
	of, fields string
	// rows is the path of a list that is shown, after any fields, as a table of columns, or as the sentence none.
	rows, columns, none string
	// one is the path of a record that is shown whole, in place of the table, when the command was given an argument.
	one string
	// document is the path of a value that is printed alone as JSON, to keep in a file.
	document string
	// show replaces all of the above.
	show func(w io.Writer, reply gjson.Result)
}

func (v view) print(cmd *cobra.Command, reply gjson.Result) error {
	switch {
	case v.document != "":
		for _, warning := range reply.Get("warnings").Array() {
			fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", printable(warning.String()))
		}
		return printJSON(cmd.OutOrStdout(), jsonx.Raw(reply.Get(v.document).Raw))
	case wantJSON(cmd):
		return printJSON(cmd.OutOrStdout(), jsonx.Raw(reply.Raw))
	case v.one != "" && cmd.Flags().NArg() > 0:
		v = view{of: v.one}
	}
	var text bytes.Buffer
	v.write(&text, reply)
	if _, err := text.WriteTo(cmd.OutOrStdout()); err != nil {
		return err
	}
	if next := reply.Get("nextCursor").Str; next != "" && cmd.Flags().Lookup("cursor") != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "There may be more: pass --all, or --cursor %s\n", printable(next))
	}
	return nil
}

func (v view) write(w io.Writer, reply gjson.Result) {
	subject := reply.Get(cmp.Or(v.of, "@this"))
	switch {
	case v.show != nil:
		v.show(w, reply)
		return
	case v.fields != "":
		writeFields(w, "", pickFields(subject, v.fields))
	case v.rows == "":
		writeFields(w, "", allFields(subject))
	}
	switch rows := reply.Get(v.rows).Array(); {
	case v.rows == "":
	case len(rows) > 0:
		if v.fields != "" {
			fmt.Fprintln(w)
		}
		writeTable(w, rows, v.columns)
	case v.none != "":
		fmt.Fprintln(w, v.none)
	}
}

// stacked is a show of several views, with a blank line between them.
func stacked(views ...view) func(io.Writer, gjson.Result) {
	return func(w io.Writer, reply gjson.Result) {
		for i, v := range views {
			if i > 0 {
				fmt.Fprintln(w)
			}
			v.write(w, reply)
		}
	}
}

type field struct {
	label string
	value gjson.Result
}

func pickFields(object gjson.Result, list string) (fields []field) {
	for word := range strings.FieldsSeq(list) {
		label, paths, labelled := strings.Cut(word, "=")
		if !labelled {
			label, paths = word[strings.LastIndexAny(word, ".;")+1:], word
		}
		f := field{label: spaced(label)}
		for path := range strings.SplitSeq(paths, ";") {
			if f.value = object.Get(path); !blank(f.value) {
				break
			}
		}
		fields = append(fields, f)
	}
	return fields
}

func allFields(object gjson.Result) (fields []field) {
	for name, value := range object.ForEach {
		fields = append(fields, field{printable(name.Str), value})
	}
	return fields
}

// spaced turns nextRunAt into "next run at".
func spaced(name string) string {
	var words strings.Builder
	for _, r := range name {
		if unicode.IsUpper(r) {
			words.WriteByte(' ')
		}
		words.WriteRune(unicode.ToLower(r))
	}
	return words.String()
}

func blank(value gjson.Result) bool {
	return slices.Contains([]string{"", "null", `""`, "[]", "{}"}, value.Raw)
}

// writeFields shows values whole, with the members of each under it.
func writeFields(w io.Writer, indent string, fields []field) {
	fields = slices.DeleteFunc(fields, func(f field) bool { return blank(f.value) })
	width := 0
	for _, f := range fields {
		width = max(width, len(f.label)+1)
	}
	for _, f := range fields {
		switch {
		case f.value.IsObject():
			fmt.Fprintf(w, "%s%s:\n", indent, f.label)
			writeFields(w, indent+"  ", allFields(f.value))
		case f.value.IsArray() && f.value.Get("0").IsObject():
			fmt.Fprintf(w, "%s%s:\n", indent, f.label)
			for i, item := range f.value.Array() {
				writeFields(w, indent+"  ", []field{{fmt.Sprint(i + 1), item}})
			}
		case strings.Contains(f.value.Str, "\n"):
			fmt.Fprintf(w, "%s%s:\n", indent, f.label)
			for line := range strings.Lines(f.value.Str) {
				fmt.Fprintf(w, "%s  | %s\n", indent, printable(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
			}
		default:
			fmt.Fprintf(w, "%s%-*s %s\n", indent, width, f.label+":", printable(oneLine(f.value)))
		}
	}
}

func writeTable(w io.Writer, rows []gjson.Result, columns string) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for i, row := range rows {
		var labels, cells []string
		for _, f := range pickFields(row, columns) {
			labels, cells = append(labels, strings.ToUpper(f.label)), append(cells, cmp.Or(cell(f.value), "-"))
		}
		if i == 0 {
			fmt.Fprintln(table, strings.Join(labels, "\t"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // Callers write to a buffer.
}

// cell is a value on one short line.
func cell(value gjson.Result) string {
	if at, err := time.Parse(time.RFC3339, value.Str); err == nil {
		return at.Local().Format(time.DateTime)
	}
	text := strings.Join(strings.Fields(oneLine(value)), " ")
	if utf8.RuneCountInString(text) > maxCell {
		text = shorten.To(text, maxCell-1) + "…"
	}
	return printable(strings.ToValidUTF8(text, "\uFFFD"))
}

func oneLine(value gjson.Result) string {
	if !value.IsArray() {
		return value.String()
	}
	return strings.Join(textsIn(value), ", ")
}
