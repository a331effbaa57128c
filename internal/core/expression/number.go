package expression

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// number is a JSON number's text. Arithmetic is decimal and exact, so 0.1 + 0.2 is 0.3.
type number string

const (
	// maxDecimals is how many places a result keeps. One that needs more, such as 1/3, becomes the nearest float64.
	maxDecimals = 40
	// maxExactPower bounds the bits of a power that is worked out exactly.
	maxExactPower = 4096
	// exactWork is about what a big.Rat costs.
	exactWork = 20
)

func whole[T int | int64](n T) number { return number(strconv.FormatInt(int64(n), 10)) }

func (n number) isWhole() bool { return !strings.ContainsAny(string(n), ".eE") }

func fromFloat(f float64) number {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		fail("the result overflows, or is no number")
	}
	return number(jsonx.Must(f + 0)) // Adding zero takes the sign off -0.
}

func fromExact(r *big.Rat) number {
	f, _ := r.Float64()
	if places, ends := r.FloatPrec(); ends && places <= maxDecimals && !math.IsInf(f, 0) {
		return number(r.FloatString(places))
	}
	return fromFloat(f)
}

func (m *machine) number(v value) number { return is[number](m, "a number", v) }

func (m *machine) exact(v value) *big.Rat {
	n := m.number(v)
	r, ok := jsonx.Exact(string(n))
	if !ok {
		fail("the number %s overflows", m.show(n))
	}
	m.spend(exactWork + len(n) + (r.Num().BitLen()+r.Denom().BitLen())/4)
	return r
}

func (m *machine) integer(v value) int {
	if i, err := strconv.Atoi(string(m.number(v))); err == nil {
		return i
	}
	r := m.exact(v)
	if !r.IsInt() || !r.Num().IsInt64() {
		m.want("a whole number of at most 64 bits", v)
	}
	return int(r.Num().Int64())
}

func (m *machine) compareNumbers(a, b number) int {
	if m.scan(len(a) + len(b)); !a.isWhole() || !b.isWhole() {
		m.spend(exactWork / 4)
	}
	return jsonx.CompareNumbers(string(a), string(b))
}

// reckon carries out + - * / % or **. Whole numbers have 64 bits.
func (m *machine) reckon(op string, a, b number) number {
	if n, ok := reckonSmall(op, a, b); ok {
		m.spend(2)
		return n
	}
	x, y := m.exact(a), m.exact(b)
	if y.Sign() == 0 && (op == "/" || op == "%") || x.Sign() == 0 && y.Sign() < 0 && op == "**" {
		fail("%s %s %s divides by zero", m.show(a), op, m.show(b))
	}
	switch op {
	case "+":
		x.Add(x, y)
	case "-":
		x.Sub(x, y)
	case "*":
		x.Mul(x, y)
	case "/":
		x.Quo(x, y)
	case "%":
		x.Sub(x, y.Mul(y, truncate(new(big.Rat).Quo(x, y))))
	default:
		x = m.power(x, y)
	}
	if a.isWhole() && b.isWhole() && x.IsInt() && !x.Num().IsInt64() {
		fail("%s %s %s overflows 64 bits", m.show(a), op, m.show(b))
	}
	return fromExact(x)
}

// reckonSmall spares the usual numbers a big.Rat. Nothing that it does to two of 32 bits can overflow.
func reckonSmall(op string, a, b number) (_ number, ok bool) {
	if !a.isWhole() || !b.isWhole() {
		return "", false
	}
	x, errX := strconv.ParseInt(string(a), 10, 32)
	y, errY := strconv.ParseInt(string(b), 10, 32)
	switch {
	case errX != nil || errY != nil:
	case op == "+":
		return whole(x + y), true
	case op == "-":
		return whole(x - y), true
	case op == "*":
		return whole(x * y), true
	case op == "%" && y != 0:
		return whole(x % y), true
	}
	return "", false
}

func (m *machine) power(x, y *big.Rat) *big.Rat {
	n := new(big.Int).Abs(y.Num())
	if !y.IsInt() || n.BitLen() > 16 || int(n.Int64())*(x.Num().BitLen()+x.Denom().BitLen()) > maxExactPower {
		base, _ := x.Float64()
		exponent, _ := y.Float64()
		return m.exact(fromFloat(math.Pow(base, exponent)))
	}
	m.spend(maxExactPower / 16)
	r := new(big.Rat).SetFrac(new(big.Int).Exp(x.Num(), n, nil), new(big.Int).Exp(x.Denom(), n, nil))
	if y.Sign() < 0 {
		r.Inv(r)
	}
	return r
}

func truncate(r *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Quo(r.Num(), r.Denom())) }

func floor(r *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Div(r.Num(), r.Denom())) }

func ceil(r *big.Rat) *big.Rat { return r.Neg(floor(r.Neg(r))) }

// round takes halves away from zero.
func round(r *big.Rat) *big.Rat { return truncate(r.Add(r, big.NewRat(int64(r.Sign()), 2))) }

// toNumber takes a number, or text that holds one.
func (m *machine) toNumber(v value) number {
	if _, isText := v.(string); !isText {
		return m.number(v)
	}
	text := strings.TrimSpace(m.text(v))
	r, ok := jsonx.Exact(text)
	if !ok || strings.Trim(text, "0123456789+-.eE") != "" || strings.ContainsAny(text, "/_xXbBoO") {
		m.want("a number", v)
	}
	m.spend(exactWork + len(text))
	return fromExact(r)
}
