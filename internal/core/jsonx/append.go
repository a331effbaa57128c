package jsonx

import "github.com/go-json-experiment/json/jsontext"

// AppendQuoted appends s as a JSON string.
func AppendQuoted(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // The only error reports invalid UTF-8, which it has replaced.
	return dst
}

// AppendName starts an open object's next member.
func AppendName(object []byte, name string) []byte {
	return append(AppendQuoted(AppendComma(object), name), ':')
}

// AppendComma separates the next element from those already in an open list or object.
func AppendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}
