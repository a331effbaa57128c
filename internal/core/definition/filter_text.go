package definition

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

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
	left := intArg(args)
	for i := range s {
		if left == 0 {
			if space := strings.LastIndexByte(s[:i], ' '); space > 0 {
				i = space
			}
			return s[:i] + "…"
		}
		left--
	}
	return s
}

func split(v value, args []string, _ stamp.Time) (value, bool) {
	list := []byte{'['}
	for part := range strings.SplitSeq(v.Str, args[0]) {
		list = appendQuoted(appendComma(list), part)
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
