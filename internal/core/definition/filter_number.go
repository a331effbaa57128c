package definition

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/stepwell/stepwell/internal/core/stamp"
)

// onNumber works on the number as written, so 1.005 rounds up and big integers keep every digit.
func onNumber(run func(r *big.Rat, decimals int) string) filter {
	return filter{takes: numberShape, gives: textShape, run: func(v value, args []string, _ stamp.Time) (value, bool) {
		r, ok := exact(v)
		if !ok {
			return value{}, false
		}
		return textValue(run(r, intArg(args))), true
	}}
}

func round(r *big.Rat, decimals int) string {
	text := r.FloatString(decimals)
	if strings.Trim(text, "-0.") == "" {
		return strings.TrimPrefix(text, "-")
	}
	return text
}

func groupThousands(r *big.Rat, decimals int) string {
	text, negative := strings.CutPrefix(round(r, decimals), "-")
	digits, _, _ := strings.Cut(text, ".")
	whole, _ := new(big.Int).SetString(digits, 10)
	text = humanize.BigComma(whole) + text[len(digits):]
	if negative {
		return "-" + text
	}
	return text
}

func percent(r *big.Rat, decimals int) string {
	return round(r.Mul(r, big.NewRat(100, 1)), decimals) + "%"
}

func floor(r *big.Rat) *big.Int { return new(big.Int).Div(r.Num(), r.Denom()) }

func ceil(r *big.Rat, _ int) string {
	n := floor(r.Neg(r))
	return n.Neg(n).String()
}

func duration(ms *big.Rat, _ int) string {
	if ms.Sign() < 0 {
		return "-" + duration(ms.Neg(ms), 0)
	}
	seconds := floor(ms.Quo(ms, big.NewRat(1000, 1)))
	minutes, rest := new(big.Int).DivMod(seconds, big.NewInt(60), new(big.Int))
	if minutes.Sign() == 0 {
		return fmt.Sprintf("%ds", rest)
	}
	return fmt.Sprintf("%dm %ds", minutes, rest)
}
