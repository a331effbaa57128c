package expression

import (
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const sample = `{"n":2,"big":9007199254740993,"price":1.10,"max":9223372036854775807,"huge":1e999999,"s":"Grüße","nil":null,
"o":{"z":1.50,"a":"<"},"l":[{"id":3,"open":true,"k":"b"},{"id":1e2,"open":false,"k":"a"},{"id":2,"open":true,"k":"b"}]}`

// env has the members of a document as its roots.
type env struct {
	*Expression
	doc *jsonx.Tree
}

func (e env) Read(i int) (*jsonx.Tree, int) { return e.doc.Member(e.Reads[i].Path[0]), 1 }
func (env) Now() time.Time                  { return time.Date(2027, 3, 5, 9, 30, 0, 0, time.UTC) }

func evaluate(source, doc string) (jsonx.Raw, *Error) {
	x, err := Parse(source)
	if err != nil {
		return nil, err
	}
	return x.Evaluate(env{x, jsonx.NewTree(jsonx.Raw(doc))})
}

var results = map[string]string{
	`[big, price, o, max(l[1].id, 7)]`:      `[9007199254740993,1.10,{"z":1.50,"a":"<"},1e2]`,
	`map(filter(l, .open), .id)`:            `[3,2]`,
	`l | sortBy(.k, "desc") | map(#.id)`:    `[3,2,1e2]`,
	`{z: 1, a: keys(o), ("n" + "1"): null}`: `{"z":1,"a":["z","a"],"n1":null}`,
	`merge(o, {b: 1, z: 2})`:                `{"z":2,"a":"<","b":1}`,
	`keys(groupBy(l, .k))`:                  `["b","a"]`,

	`[0.1 + 0.2, big + 1, 7 / 2, 1 / 3, -7 % 3, 2 ** 62, 2 ** -1, -price]`:      `[0.3,9007199254740994,3.5,0.3333333333333333,-1,4611686018427387904,0.5,-1.1]`,
	`[round(2.5), round(-2.5), floor(-1.5), ceil(1.2), abs(-3), int("12.7")]`:   `[3,-3,-2,2,3,12]`,
	`[sum(l, .id), mean([1, 2]), median(3, 1, 2), count(l, .open), min(2, 1)]`:  `[105,1.5,2,2,1]`,
	`[big == 9007199254740992, price == 1.1, "2" == n, o == {a: "<", z: 1.5}]`:  `[false,true,false,true]`,
	`[1 < n <= 2, n in 1..3, "z" in o, "x" not in ["y"], s matches "^G.*e$"]`:   `[true,true,true,true,true]`,
	`[all(l, .id > 1), any(l, .id > 100), none(l, .open), one(l, !.open)]`:      `[true,false,false,true]`,
	`[findIndex(l, !.open), findLast(l, .open).id, find(l, false), first([])]`:  `[1,2,null,null]`,
	`[len(s), s[2:4], indexOf(s, "e"), upper("a") + string(price), l[-1].id]`:   `[5,"üß",4,"A1.10",2]`,
	`[gone ?? 1, o.x.y ?? 2, l[9].id ?? 3, gone ?? o.x ?? 4, false ?? 5]`:       `[1,2,3,4,false]`,
	`[gone?.x, o?.x, o.x?.y.z, o?.a, get(o, "x"), find(l, false)?.id]`:          `[null,null,null,"<",null,null]`,
	`[uniq([1, 1.0, "1", o, {a: "<", z: 1.5}]), flatten([[1], [[2]]])]`:         `[[1,"1",{"z":1.50,"a":"<"}],[1,2]]`,
	`[join(split("a,b", ","), "-"), toJSON(o), fromJSON("[1.0]"), trim(" a ")]`: `["a-b","{\"z\":1.50,\"a\":\"<\"}",[1.0],"a"]`,

	`let x = n * 2; if x > 3 { reduce(1..x, #acc * #, 1) } else { 0 }`: `24`,
	`map([1, 2], {let x = #; map([10], x + # + #index)[0] + #})`:       `[12,14]`,
	`[map(l, {id: .id})[0], 1.10, 0x10, .5, 1_000, s[:2]]`:             `[{"id":3},1.10,16,0.5,1000,"Gr"]`,
	`false and gone or true or gone`:                                   `true`,

	`now() - duration("1h") * 2`:                         `"2027-03-05T07:30:00.000Z"`,
	`(now() - date("2027-03-04")).Hours()`:               `33.5`,
	`date("2027-03-05T10:00:00+01:00") < now()`:          `true`,
	`now().AddDate(0, 1, 0).Format("2006-01-02 Monday")`: `"2027-04-05 Monday"`,
}

func TestResults(t *testing.T) {
	// The padding makes the document a tree that remembers its parts.
	for _, doc := range []string{sample, `{"pad":"` + strings.Repeat("x", 600) + `",` + sample[1:]} {
		for source, want := range results {
			if got, err := evaluate(source, doc); string(got) != want {
				t.Errorf("%s: got %s (%v), want %s", source, got, err, want)
			}
		}
	}
}

var faults = map[string]string{
	`gone`: "gone has no value", `o.x`: `o.x is missing from {"z":1.50`, `l[3]`: "l[3] is missing", `l.length`: "len()",
	`map(l, .title)`: `#.title is missing from {"id":3`, `o.x.y?.z`: "o.x is missing", `o?.a.b`: "o.a.b is missing", `len(o.x) ?? 0`: "o.x is missing",
	`max + 1`: "overflows", `max * 2`: "overflows", `2 ** 64`: "overflows", `1e308 * 10`: "overflows", `huge + 1`: "overflows", `int(1e30)`: "64 bits",
	`1 / 0`: "1 / 0 divides by zero", `n % 0`: "by zero", `0 ** -1`: "by zero", `(-1) ** 0.5`: "no number",
	`n and true`: "true or false, and found 2", `n ? 1 : 2`: "true or false", `filter(l, .id)`: "true or false",
	`s > 1`: `compare "Grüße" with 1`, `s + 1`: "string()", `int("0x10")`: "a number", `max([])`: "empty", `1 in nil`: "a list",
	`fromJSON("1 2")`: "JSON", `timezone("Local")`: "time zone", `now().AddDate(9000, 0, 0)`: "overflows",

	`1..max`: "MiB", `repeat("ab", max)`: "MiB", `reduce(1..99, #acc + #acc, "a")`: "MiB", `reduce(1..999, [#acc], 0)`: "nested",
	`let a = 1..99999; count(a, {let x = #; any(a, false)})`: "operations",

	`1 +`: "unexpected", `nope(1)`: "function nope is not", `bitand(1, 2)`: "not supported", `s.Upper()`: "not supported", `len(1, 2)`: "takes 1",
	`map(l, #acc)`: "no #acc", `1; 2`: "unexpected", `s matches "("`: "missing closing", `b"x"`: "unexpected", `l.0`: "unexpected", `# + 1`: "only a predicate",
}

func TestFaults(t *testing.T) {
	for source, want := range faults {
		if got, err := evaluate(source, sample); err == nil || !strings.Contains(err.Message, want) {
			t.Errorf("%s: got %.80s (%v), want %q", source, got, err, want)
		}
	}
}

func TestSharedNodesAreCompiledOnce(t *testing.T) {
	for _, tail := range []string{" ?: true)", " < 1 < 2)", " ?? 1 ?: true)"} {
		if x, err := Parse(strings.Repeat("(", 100) + "n" + strings.Repeat(tail, 100)); err != nil || len(x.Reads) != 1 {
			t.Errorf("%s: %v", tail, err)
		}
	}
}

func FuzzExpression(f *testing.F) {
	for source := range results {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		got, err := evaluate(source, sample)
		if again, _ := evaluate(source, sample); err == nil && !got.IsValid() || string(again) != string(got) {
			t.Fatalf("got %s, then %s", got, again)
		}
	})
}
