package expression

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func textFunctions() map[string]function {
	change := func(f func(string) string) function {
		return function{1, 1, func(m *machine, a []value) value { return m.built(f(m.text(a[0]))) }}
	}
	cut := func(f func(text, part string) string) function {
		return function{2, 2, func(m *machine, a []value) value { return f(m.text(a[0]), m.text(a[1])) }}
	}
	test := func(f func(text, part string) bool) function {
		return function{2, 2, func(m *machine, a []value) value { return f(m.text(a[0]), m.text(a[1])) }}
	}
	return map[string]function{
		"upper":       change(strings.ToUpper),
		"lower":       change(strings.ToLower),
		"toBase64":    change(func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }),
		"trimPrefix":  cut(strings.TrimPrefix),
		"trimSuffix":  cut(strings.TrimSuffix),
		"hasPrefix":   test(strings.HasPrefix),
		"hasSuffix":   test(strings.HasSuffix),
		"indexOf":     indexer(strings.Index),
		"lastIndexOf": indexer(strings.LastIndex),
		"split":       splitter(strings.SplitN),
		"splitAfter":  splitter(strings.SplitAfterN),
		"trim":        {1, 2, trim},
		"replace":     {3, 4, replace},
		"join":        {1, 2, join},
		"fromJSON":    {1, 1, fromJSON},
		"toJSON":      {1, 1, func(m *machine, a []value) value { return string(m.encode(nil, a[0], 0)) }},
		"repeat": {2, 2, func(m *machine, a []value) value {
			text, n := m.text(a[0]), m.natural(a[1])
			m.reserveEach(n, len(text))
			return strings.Repeat(text, n)
		}},
		"fromBase64": {1, 1, func(m *machine, a []value) value {
			data, err := base64.StdEncoding.DecodeString(m.text(a[0]))
			if err != nil || !utf8.Valid(data) {
				m.want("the base64 of UTF-8 text", a[0])
			}
			return m.built(string(data))
		}},
	}
}

// indexer counts characters, as len and slices do.
func indexer(index func(text, part string) int) function {
	return function{2, 2, func(m *machine, a []value) value {
		text := m.text(a[0])
		i := index(text, m.text(a[1]))
		if i > 0 {
			i = utf8.RuneCountInString(text[:i])
		}
		return whole(i)
	}}
}

// limit returns a last argument that says how many at most, or -1.
func (m *machine) limit(rest []value) int {
	if len(rest) == 0 {
		return -1
	}
	return m.integer(rest[0])
}

func splitter(split func(text, separator string, n int) []string) function {
	return function{2, 3, func(m *machine, a []value) value {
		text, separator := m.text(a[0]), m.text(a[1])
		list := m.newList(strings.Count(text, separator) + 1)
		for _, part := range split(text, separator, min(m.limit(a[2:]), cap(list))) {
			list = append(list, part)
		}
		return list
	}}
}

func trim(m *machine, a []value) value {
	text := m.text(a[0])
	if len(a) == 1 {
		return strings.TrimSpace(text)
	}
	set := m.text(a[1])
	m.scan(len(text) * len(set))
	return strings.Trim(text, set)
}

func replace(m *machine, a []value) value {
	text, old, with := m.text(a[0]), m.text(a[1]), m.text(a[2])
	m.reserve(len(text))
	m.reserveEach(strings.Count(text, old), len(with))
	return strings.Replace(text, old, with, m.limit(a[3:]))
}

// join also takes numbers and booleans.
func join(m *machine, a []value) value {
	separator := ""
	if len(a) > 1 {
		separator = m.text(a[1])
	}
	var parts []string
	for _, element := range m.list(a[0]) {
		if element == nil || isList(element) || isObject(element) {
			m.want("text to join", element)
		}
		parts = append(parts, m.print(element))
		m.reserve(len(parts[len(parts)-1]) + len(separator) + elementBytes/2)
	}
	return strings.Join(parts, separator)
}

func fromJSON(m *machine, a []value) value {
	raw := jsonx.Raw(m.text(a[0]))
	m.reserveEach(len(raw), 8) // Its tree is the evaluation's to pay for.
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(raw)); ; {
		if _, err := decoder.ReadToken(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			m.want("JSON", a[0])
		}
		m.descend(decoder.StackDepth())
	}
	if raw.Compact() != nil {
		m.want("JSON", a[0])
	}
	return m.decode(jsonx.NewTree(raw))
}
