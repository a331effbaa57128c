package jsonx

import (
	"cmp"
	"math/big"
	"strconv"
	"strings"
)

// MaxNumberSize bounds the characters, and the exponent, of a number that is reckoned with exactly.
const MaxNumberSize = 1000

// Tractable reports whether exact arithmetic on a JSON number is cheap.
func Tractable(number string) bool {
	if len(number) > MaxNumberSize {
		return false
	}
	i := strings.IndexAny(number, "eE")
	if i < 0 {
		return true
	}
	exponent, err := strconv.Atoi(number[i+1:])
	return err == nil && -MaxNumberSize <= exponent && exponent <= MaxNumberSize
}

// Exact returns a JSON number's exact value, if it is Tractable.
func Exact(number string) (*big.Rat, bool) {
	if !Tractable(number) {
		return nil, false
	}
	return new(big.Rat).SetString(number)
}

// CompareNumbers orders two JSON numbers, also those that round to the same float64.
func CompareNumbers(a, b string) int {
	// Past the range of a float64 the result is infinite, which still compares.
	x, _ := strconv.ParseFloat(a, 64)
	y, _ := strconv.ParseFloat(b, 64)
	if x == y && a != b {
		p, okP := Exact(a)
		q, okQ := Exact(b)
		if okP && okQ {
			return p.Cmp(q)
		}
	}
	return cmp.Compare(x, y)
}
