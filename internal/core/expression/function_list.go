package expression

import (
	"slices"
	"strconv"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func listFunctions() map[string]function {
	element := func(i int) function {
		return function{1, 1, func(m *machine, a []value) value {
			if !isList(a[0]) {
				m.want("a list", a[0])
			}
			v, _ := m.member(a[0], whole(i))
			return v
		}}
	}
	return map[string]function{
		"all":  {2, 2, func(m *machine, a []value) value { return m.search(a, false, false) < 0 }},
		"any":  {2, 2, func(m *machine, a []value) value { return m.search(a, true, false) >= 0 }},
		"none": {2, 2, func(m *machine, a []value) value { return m.search(a, true, false) < 0 }},
		"one":  {2, 2, func(m *machine, a []value) value { return len(m.filter(a)) == 1 }},

		"find":          finder(false, false),
		"findIndex":     finder(false, true),
		"findLast":      finder(true, false),
		"findLastIndex": finder(true, true),

		"filter":  {2, 2, func(m *machine, a []value) value { return m.filter(a) }},
		"count":   {1, 2, func(m *machine, a []value) value { return whole(len(m.filter(a))) }},
		"map":     {2, 2, func(m *machine, a []value) value { return m.mapped(a) }},
		"sum":     {1, 2, sum},
		"reduce":  {2, 3, reduce},
		"groupBy": {2, 2, groupBy},
		"sort":    {1, 2, func(m *machine, a []value) value { return m.sorted(a[0], m.list(a[0]), a[1:]) }},
		"sortBy":  {2, 3, func(m *machine, a []value) value { return m.sorted(a[0], m.mapped(a), a[2:]) }},
		"uniq":    {1, 1, uniq},
		"first":   element(0),
		"last":    element(-1),
		"take":    {2, 2, func(m *machine, a []value) value { return between(m.list(a[0]), 0, m.natural(a[1])) }},
		"flatten": {1, 1, func(m *machine, a []value) value { return m.flatten(nil, m.list(a[0]), 0) }},
		"concat":  {1, many, func(m *machine, a []value) value { return m.concat(a) }},
		"reverse": {1, 1, func(m *machine, a []value) value {
			list := m.concat(a)
			slices.Reverse(list)
			return list
		}},
	}
}

func (m *machine) natural(v value) int {
	n := m.integer(v)
	if n < 0 {
		m.want("a count", v)
	}
	return n
}

// judged returns a function's list, and what its predicate makes of an element. Without a predicate that is the element.
func (m *machine) judged(a []value) ([]value, func(i int) value) {
	list := m.list(a[0])
	return list, func(i int) value {
		if m.spend(1); len(a) == 1 {
			return list[i]
		}
		return a[1].(predicate)(i, list[i], nil)
	}
}

// search returns the place of the first or the last element for which the predicate is as wanted, or -1.
func (m *machine) search(a []value, wanted, last bool) int {
	list, judge := m.judged(a)
	for i := range list {
		if last {
			i = len(list) - 1 - i
		}
		if m.boolean(judge(i)) == wanted {
			return i
		}
	}
	return -1
}

func finder(last, index bool) function {
	return function{2, 2, func(m *machine, a []value) value {
		switch i := m.search(a, true, last); {
		case i < 0:
			return nil
		case index:
			return whole(i)
		default:
			return m.list(a[0])[i]
		}
	}}
}

func (m *machine) filter(a []value) (kept []value) {
	list, judge := m.judged(a)
	for i, element := range list {
		if m.boolean(judge(i)) {
			m.reserve(elementBytes)
			kept = append(kept, element)
		}
	}
	return kept
}

func (m *machine) mapped(a []value) []value {
	list, judge := m.judged(a)
	results := m.newList(len(list))
	for i := range list {
		results = append(results, judge(i))
	}
	return results
}

func sum(m *machine, a []value) value {
	list, judge := m.judged(a)
	total := whole(0)
	for i := range list {
		total = m.reckon("+", total, m.number(judge(i)))
	}
	return total
}

func reduce(m *machine, a []value) value {
	list, first := m.list(a[0]), 0
	var total value
	switch {
	case len(a) == 3:
		total = a[2]
	case len(list) == 0:
		fail("reduce needs a starting value for an empty list")
	default:
		total, first = list[0], 1
	}
	for i := first; i < len(list); i++ {
		total = a[1].(predicate)(i, list[i], total)
	}
	return total
}

func groupBy(m *machine, a []value) value {
	list, judge := m.judged(a)
	groups := new(object)
	m.reserveEach(len(list), elementBytes)
	for i, element := range list {
		key := m.key(judge(i))
		group, _ := groups.values[key].([]value)
		m.set(groups, key, append(group, element))
	}
	return groups
}

// sorted keeps the order of elements whose keys are equal.
func (m *machine) sorted(v value, keys, direction []value) value {
	sign := 1
	if len(direction) > 0 && m.text(direction[0]) != "asc" {
		if sign = -1; direction[0] != "desc" {
			m.want(`"asc" or "desc"`, direction[0])
		}
	}
	list, sorted := m.list(v), m.newList(len(keys))
	places := make([]int, len(keys))
	for i := range places {
		places[i] = i
	}
	slices.SortFunc(places, func(i, j int) int {
		if order := m.compare(keys[i], keys[j]); order != 0 {
			return sign * order
		}
		return i - j
	})
	for _, i := range places {
		sorted = append(sorted, list[i])
	}
	return sorted
}

func uniq(m *machine, a []value) value {
	list := m.list(a[0])
	kept, seen := m.newList(len(list)), map[string]bool{}
	for _, element := range list {
		if key := string(m.canonical(nil, element, 0)); !seen[key] {
			m.reserve(elementBytes)
			seen[key], kept = true, append(kept, element)
		}
	}
	return kept
}

// canonical writes a value so that equal ones give the same bytes.
func (m *machine) canonical(dst []byte, v value, depth int) []byte {
	m.descend(depth)
	switch n, isNumber := v.(number); {
	case isList(v):
		list := m.list(v)
		dst = strconv.AppendInt(append(dst, '['), int64(len(list)), 10)
		for _, element := range list {
			dst = m.canonical(append(dst, ','), element, depth+1)
		}
		return dst
	case isObject(v):
		o := m.object(v)
		dst = append(dst, '{')
		for _, key := range slices.Sorted(slices.Values(o.keys)) {
			m.reserve(len(key))
			dst = m.canonical(jsonx.AppendQuoted(dst, key), o.values[key], depth+1)
		}
		return append(dst, '}')
	case isNumber && (!n.isWhole() || n == "-0"):
		v = number(m.exact(n).RatString())
	}
	return m.encode(dst, v, depth)
}

func (m *machine) flatten(dst, list []value, depth int) []value {
	m.descend(depth)
	for _, element := range list {
		if m.reserve(elementBytes); isList(element) {
			dst = m.flatten(dst, m.list(element), depth+1)
		} else {
			dst = append(dst, element)
		}
	}
	return dst
}

func (m *machine) concat(lists []value) (all []value) {
	for _, v := range lists {
		list := m.list(v)
		m.reserveEach(len(list), elementBytes)
		all = append(all, list...)
	}
	return all
}
