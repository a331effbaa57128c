package expression

import (
	"maps"
	"math"
	"math/big"
	"slices"
	"sync"
	"time"
	"unicode/utf8"
)

// function takes from least to most arguments.
type function struct {
	least, most int
	call        func(m *machine, args []value) value
}

const many = math.MaxInt

var functions = sync.OnceValue(func() map[string]function {
	all := map[string]function{
		"len":    {1, 1, length},
		"type":   {1, 1, typeName},
		"string": {1, 1, func(m *machine, a []value) value { return m.print(a[0]) }},
		"float":  {1, 1, func(m *machine, a []value) value { return m.toNumber(a[0]) }},
		"int": {1, 1, func(m *machine, a []value) value {
			return whole(m.integer(fromExact(truncate(m.exact(m.toNumber(a[0]))))))
		}},
		"abs":   onNumber(func(r *big.Rat) *big.Rat { return r.Abs(r) }),
		"ceil":  onNumber(ceil),
		"floor": onNumber(floor),
		"round": onNumber(round),
		"max":   {1, many, func(m *machine, a []value) value { return slices.MaxFunc(m.some("max", a), m.compare) }},
		"min":   {1, many, func(m *machine, a []value) value { return slices.MinFunc(m.some("min", a), m.compare) }},
		"mean":  {1, many, func(m *machine, a []value) value { return m.mean(m.some("mean", a)) }},
		"median": {1, many, func(m *machine, a []value) value {
			sorted := slices.SortedFunc(slices.Values(m.some("median", a)), m.compare)
			return m.mean(sorted[(len(sorted)-1)/2 : len(sorted)/2+1])
		}},
	}
	for _, more := range []map[string]function{listFunctions(), objectFunctions(), textFunctions(), timeFunctions()} {
		maps.Copy(all, more)
	}
	return all
})

func onNumber(f func(*big.Rat) *big.Rat) function {
	return function{1, 1, func(m *machine, a []value) value { return fromExact(f(m.exact(a[0]))) }}
}

// some returns the values of arguments that may be lists.
func (m *machine) some(name string, args []value) []value {
	values := m.flatten(nil, args, 0)
	if len(values) == 0 {
		fail("an empty list has no %s", name)
	}
	return values
}

func (m *machine) mean(values []value) value {
	return m.reckon("/", m.number(sum(m, []value{values})), whole(len(values)))
}

func length(m *machine, a []value) value {
	switch {
	case isList(a[0]):
		return whole(m.count(a[0]))
	case isObject(a[0]):
		return whole(len(m.object(a[0]).keys))
	}
	return whole(utf8.RuneCountInString(m.text(is[string](m, "a list, an object or text", a[0]))))
}

func typeName(_ *machine, a []value) value {
	switch v := a[0].(type) {
	case nil:
		return "nil"
	case bool:
		return "bool"
	case string:
		return "string"
	case number:
		if v.isWhole() {
			return "int"
		}
		return "float"
	case time.Time:
		return "time.Time"
	case time.Duration:
		return "time.Duration"
	case *time.Location:
		return "time.Location"
	}
	if isList(a[0]) {
		return "array"
	}
	return "map"
}

func objectFunctions() map[string]function {
	each := func(f func(key string, v value) value) function {
		return function{1, 1, func(m *machine, a []value) value {
			o := m.object(a[0])
			list := m.newList(3 * len(o.keys))
			for _, key := range o.keys {
				list = append(list, f(key, o.values[key]))
			}
			return list
		}}
	}
	return map[string]function{
		"keys":    each(func(key string, _ value) value { return key }),
		"values":  each(func(_ string, v value) value { return v }),
		"toPairs": each(func(key string, v value) value { return []value{key, v} }),
		"get": {2, 2, func(m *machine, a []value) value {
			v, _ := m.member(a[0], a[1])
			return v
		}},
		"fromPairs": {1, 1, func(m *machine, a []value) value {
			o := new(object)
			for _, element := range m.list(a[0]) {
				pair := m.list(element)
				if len(pair) != 2 {
					m.want("a key and a value", element)
				}
				m.set(o, m.key(pair[0]), pair[1])
			}
			return o
		}},
		"merge": {1, many, func(m *machine, a []value) value {
			merged := new(object)
			for _, v := range a {
				o := m.object(v)
				for _, key := range o.keys {
					m.set(merged, key, o.values[key])
				}
			}
			return merged
		}},
	}
}
