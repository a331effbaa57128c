package definition

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/core/stamp"
)

func onText(run func(s string, args []string) string) filter {
	return filter{takes: textShape, gives: textShape, run: func(v value, args []string, _ stamp.Time) (value, bool) {
		return textValue(run(v.Str, args)), true
	}}
}

func capitalize(s string, _ []string) string {
	_, size := utf8.DecodeRuneInString(s)
	return strings.ToUpper(s[:size]) + s[size:]
}

func title(s string, _ []string) string {
	startsWord := true
	return strings.Map(func(r rune) rune {
		if startsWord {
			r = unicode.ToUpper(r)
		}
		startsWord = unicode.IsSpace(r)
		return r
	}, s)
}

func indent(s string, args []string) string {
	var out cappedText
	margin := strings.Repeat(" ", intArg(args))
	for line := range strings.Lines(s) {
		if strings.TrimRight(line, "\r\n") != "" {
			out.add(margin)
		}
		out.add(line)
	}
	return out.String()
}

func replace(s string, args []string) string {
	if args[0] == "" {
		return s
	}
	return joinCapped(strings.Split(s, args[0]), args[1])
}

func truncate(s string, args []string) string {
	cut := shorten.To(s, intArg(args))
	if cut == s {
		return s
	}
	if space := strings.LastIndexByte(cut, ' '); space > 0 {
		cut = cut[:space]
	}
	return cut + "…"
}

func split(v value, args []string, _ stamp.Time) (value, bool) {
	list := []byte{'['}
	for part := range strings.SplitSeq(v.Str, args[0]) {
		list = jsonx.AppendQuoted(jsonx.AppendComma(list), part)
	}
	return value{Type: gjson.JSON, Raw: string(append(list, ']'))}, true
}

func joinCapped(parts []string, separator string) string {
	var out cappedText
	for i, part := range parts {
		if i > 0 {
			out.add(separator)
		}
		out.add(part)
	}
	return out.String()
}
