package definition

import (
	"iter"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/stamp"
)

// onList hands run the JSON of each item, which is far smaller than a parsed value.
func onList(gives shape, run func(items []string, args []string) value) filter {
	return filter{takes: listShape, gives: gives, run: func(v value, args []string, _ stamp.Time) (value, bool) {
		return run(slices.Collect(itemsOf(v)), args), true
	}}
}

func itemsOf(list value) iter.Seq[string] {
	return func(yield func(string) bool) {
		list.ForEach(func(_, item value) bool { return yield(item.Raw) })
	}
}

func listOf(items []string) value {
	return value{Type: gjson.JSON, Raw: "[" + strings.Join(items, ",") + "]"}
}

func itemText(item string) string { return plainText(gjson.Parse(item)) }

func itemTexts(items []string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = itemText(item)
	}
	return texts
}

func bullets(items, _ []string) value {
	if len(items) == 0 {
		return value{}
	}
	return textValue("• " + joinCapped(itemTexts(items), "\n• "))
}

func andJoin(items, _ []string) value {
	texts := itemTexts(items)
	switch len(texts) {
	case 0:
		return value{}
	case 1, 2:
		return textValue(joinCapped(texts, " and "))
	}
	texts[len(texts)-1] = "and " + texts[len(texts)-1]
	return textValue(joinCapped(texts, ", "))
}

func join(items, args []string) value {
	return textValue(joinCapped(itemTexts(items), argOr(args, ", ")))
}

func first(items, _ []string) value {
	if len(items) == 0 {
		return value{}
	}
	return gjson.Parse(items[0])
}

func last(items, _ []string) value { return first(items[max(len(items)-1, 0):], nil) }

func count(items, _ []string) value { return textValue(strconv.Itoa(len(items))) }

func limit(items, args []string) value { return listOf(items[:min(intArg(args), len(items))]) }

func pluck(items, args []string) value {
	var found []string
	for _, item := range items {
		if v := descend(gjson.Parse(item), args[0]); v.Exists() {
			found = append(found, v.Raw)
		}
	}
	return listOf(found)
}

func compact(items, _ []string) value {
	return listOf(slices.DeleteFunc(items, func(item string) bool { return item == "null" }))
}

func flatten(items, _ []string) value {
	var flat []string
	for _, item := range items {
		if v := gjson.Parse(item); v.IsArray() {
			flat = slices.AppendSeq(flat, itemsOf(v))
		} else {
			flat = append(flat, item)
		}
	}
	return listOf(flat)
}

func sortAsText(items, _ []string) value {
	type keyed struct{ text, item string }
	sorted := make([]keyed, len(items))
	for i, item := range items {
		sorted[i] = keyed{itemText(item), item}
	}
	slices.SortStableFunc(sorted, func(a, b keyed) int { return strings.Compare(a.text, b.text) })
	for i, k := range sorted {
		items[i] = k.item
	}
	return listOf(items)
}

func unique(items, _ []string) value {
	seen := map[string]bool{}
	return listOf(slices.DeleteFunc(items, func(item string) bool {
		key := compactJSON(gjson.Parse(item))
		repeated := seen[key]
		seen[key] = true
		return repeated
	}))
}

func sum(list value, _ []string, _ stamp.Time) (value, bool) {
	total := new(big.Rat)
	for item := range itemsOf(list) {
		n, ok := exact(gjson.Parse(item))
		if !ok {
			return value{}, false
		}
		total.Add(total, n)
	}
	return textValue(decimal(total)), true
}
