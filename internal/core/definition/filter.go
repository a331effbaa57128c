package definition

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/stamp"
)

// shape is what a filter takes or gives, worded for messages.
type shape string

const (
	anyShape     shape = "any value"
	textShape    shape = "text"
	listShape    shape = "a list"
	numberShape  shape = "a number"
	booleanShape shape = "true or false"
)

func (s shape) fits(v value) bool {
	switch s {
	case textShape:
		return v.Type == gjson.String
	case listShape:
		return v.IsArray()
	case numberShape:
		return v.Type == gjson.Number
	case booleanShape:
		return v.IsBool()
	default:
		return true
	}
}

// A filter's run returns false for a value of the right shape that it still cannot use.
type filter struct {
	takes, gives shape
	// args checks the arguments, and says what it wants if they are wrong. Nil takes any.
	args func([]string) (want string)
	run  func(v value, args []string, now stamp.Time) (value, bool)
}

func (f filter) with(args func([]string) string) filter {
	f.args = args
	return f
}

var filters = sync.OnceValue(func() map[string]filter {
	decimals := wholeArg(0, 20)
	return map[string]filter{
		"default": {takes: anyShape, gives: anyShape, run: orDefault},
		"yesno":   {takes: booleanShape, gives: textShape, run: yesNo},

		"upper":      onText(func(s string, _ []string) string { return strings.ToUpper(s) }),
		"lower":      onText(func(s string, _ []string) string { return strings.ToLower(s) }),
		"trim":       onText(func(s string, _ []string) string { return strings.TrimSpace(s) }),
		"code":       onText(func(s string, _ []string) string { return "`" + s + "`" }),
		"capitalize": onText(capitalize),
		"title":      onText(title),
		"indent":     onText(indent).with(wholeArg(1, 1000)),
		"replace":    onText(replace).with(textArgs(2)),
		"truncate":   onText(truncate).with(wholeArg(1, maxRenderedBytes)),
		"split":      {takes: textShape, gives: listShape, args: textArgs(1), run: split},

		"bullets":  onList(textShape, bullets),
		"and_join": onList(textShape, andJoin),
		"join":     onList(textShape, join),
		"first":    onList(anyShape, first),
		"last":     onList(anyShape, last),
		"count":    onList(textShape, count),
		"pluck":    onList(listShape, pluck).with(textArgs(1)),
		"limit":    onList(listShape, limit).with(wholeArg(1, maxCount)),
		"compact":  onList(listShape, compact),
		"flatten":  onList(listShape, flatten),
		"sort":     onList(listShape, sortAsText),
		"unique":   onList(listShape, unique),
		"sum":      {takes: listShape, gives: textShape, run: sum},

		"round":         onNumber(round).with(decimals),
		"number_format": onNumber(groupThousands).with(decimals),
		"percent":       onNumber(percent).with(decimals),
		"floor":         onNumber(func(r *big.Rat, _ int) string { return floor(r).String() }),
		"ceil":          onNumber(ceil),
		"abs":           onNumber(func(r *big.Rat, _ int) string { return decimal(r.Abs(r)) }),
		"duration":      onNumber(duration),

		"date":     onDate(formatDate).with(dateArg),
		"from_now": onDate(fromNow),
	}
})

func filterNames() []string { return slices.Collect(maps.Keys(filters())) }

// checkArgs is for a filter that exists.
func (c filterCall) checkArgs() error {
	if check := filters()[c.name].args; check != nil {
		if want := check(c.args); want != "" {
			return fmt.Errorf("the filter %s takes %s", c.name, want)
		}
	}
	return nil
}

// apply passes null and missing values on untouched, so that a later default can replace them.
func (c filterCall) apply(v value, now stamp.Time) (value, error) {
	f := filters()[c.name]
	if err := c.checkArgs(); err != nil {
		return value{}, err
	}
	if v.Type == gjson.Null && f.takes != anyShape {
		return v, nil
	}
	if !f.takes.fits(v) {
		return value{}, fmt.Errorf("the filter %s needs %s", c.name, f.takes)
	}
	out, ok := f.run(v, c.args, now)
	if !ok {
		return value{}, fmt.Errorf("the filter %s cannot use this value", c.name)
	}
	return out, nil
}

func wholeArg(required, most int) func([]string) string {
	return func(args []string) string {
		if len(args) == 0 && required == 0 {
			return ""
		}
		if n, err := strconv.Atoi(argOr(args, "")); err != nil || n < 0 || n > most {
			return fmt.Sprintf("a whole number from 0 to %d", most)
		}
		return ""
	}
}

func textArgs(required int) func([]string) string {
	return func(args []string) string {
		switch {
		case len(args) >= required:
			return ""
		case required == 1:
			return "an argument"
		}
		return fmt.Sprintf("%d arguments", required)
	}
}

func argOr(args []string, fallback string) string {
	if len(args) == 0 {
		return fallback
	}
	return args[0]
}

// intArg reads an argument that wholeArg has checked; an absent one is 0.
func intArg(args []string) int {
	n, _ := strconv.Atoi(argOr(args, "0"))
	return n
}

func orDefault(v value, args []string, _ stamp.Time) (value, bool) {
	if v.Type == gjson.Null {
		return textValue(argOr(args, "")), true
	}
	return v, true
}

func yesNo(v value, args []string, _ stamp.Time) (value, bool) {
	if len(args) < 2 {
		args = []string{"yes", "no"}
	}
	if v.Bool() {
		return textValue(args[0]), true
	}
	return textValue(args[1]), true
}
