package definition

import (
	"cmp"
	"math/big"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// value is a piece of a user's JSON. The zero value is missing.
type value = gjson.Result

func textValue(s string) value { return value{Type: gjson.String, Str: s} }

// lengthKey reads the number of items in a list.
const lengthKey = "length"

// rereadBytes is the size up to which a value is searched again, and not indexed.
const rereadBytes = 8 << 10

// lookupIn is lookup at a cost that does not follow the size of what it passes by.
func lookupIn(tree *jsonx.Tree, keys []string) value {
	for ; tree != nil && len(tree.Raw) > rereadBytes && len(keys) > 0 && keys[0] != ""; keys = keys[1:] {
		elements := tree.Elements()
		switch i, err := strconv.Atoi(keys[0]); {
		case tree.Raw.Kind() != '[':
			tree = tree.Member(keys[0])
		case keys[0] == lengthKey:
			tree = jsonx.NewTree(jsonx.Must(len(elements)))
		case err == nil && isDigits(keys[0]) && i < len(elements):
			tree = &elements[i]
		default:
			tree = nil
		}
	}
	if tree == nil {
		return value{}
	}
	return lookup(tree.Raw, keys)
}

// lookup follows keys and list indexes down from doc.
func lookup(doc jsonx.Raw, keys []string) value {
	if len(keys) > 0 && keys[0] != "" && doc.Kind() == '{' {
		// GetBytes copies only the member, and not the whole document.
		return descend(gjson.GetBytes(doc, gjson.Escape(keys[0])), keys[1:]...)
	}
	return descend(gjson.ParseBytes(doc), keys...)
}

// descend takes one key at a time, so that no key is read as gjson's syntax.
func descend(v value, keys ...string) value {
	for _, key := range keys {
		switch {
		case v.IsObject() && key != "":
			v = v.Get(gjson.Escape(key))
		case v.IsArray() && isDigits(key) && len(key) < 10:
			v = v.Get(key)
		case v.IsArray() && key == lengthKey:
			v = v.Get("#")
		default:
			return value{}
		}
	}
	return v
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// compactJSON returns v's JSON without white space.
func compactJSON(v value) string {
	switch v.Type {
	case gjson.String:
		return string(jsonx.AppendQuoted(nil, v.Str))
	case gjson.JSON:
		return v.Get("@ugly").Raw
	}
	return v.Raw
}

// plainText returns a string as it is, and any other value as compact JSON.
func plainText(v value) string {
	if v.Type == gjson.String {
		return v.Str
	}
	return compactJSON(v)
}

// exact returns a number's exact value, or false for anything else.
func exact(v value) (*big.Rat, bool) {
	if v.Type != gjson.Number {
		return nil, false
	}
	return jsonx.Exact(v.Raw)
}

// decimal writes a number that came from decimal text, in full.
func decimal(r *big.Rat) string {
	digits, _ := r.FloatPrec()
	return r.FloatString(digits)
}

// jsonNumber rewrites a decimal number as people write it (+1, 007, .5, 5.) as JSON.
func jsonNumber(s string) (string, bool) {
	rest, negative := strings.CutPrefix(s, "-")
	if !negative {
		rest = strings.TrimPrefix(rest, "+")
	}
	exponent := ""
	if i := strings.IndexAny(rest, "eE"); i >= 0 {
		rest, exponent = rest[:i], rest[i:]
	}
	whole, fraction, _ := strings.Cut(rest, ".")
	if !isDigits(whole + fraction) {
		return "", false
	}
	number := cmp.Or(strings.TrimLeft(whole, "0"), "0")
	if fraction != "" {
		number += "." + fraction
	}
	if negative {
		number = "-" + number
	}
	number += exponent
	return number, jsonx.Raw(number).IsValid()
}
