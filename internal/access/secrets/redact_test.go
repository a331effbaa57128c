package secrets_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

var redactor = secrets.NewRedactor("hunter2!", `p"w d/é&x`, "12345678", "5678abcd", "secret", "short", "pasted-key\n")

var redactions = map[string]string{
	`{ "a" : "<\u0041>", "n": 1e400, "s": "short" }`:         `{ "a" : "<\u0041>", "n": 1e400, "s": "short" }`,
	`[ "x hunter2! y" , "\u0068unter2\u0021" ]`:              `[ "x @ y" , "@" ]`,
	`"p\"w d\/\u00e9\u0026x"`:                                `"@"`,
	`"{\"k\":\"p\\\"w d/é&x\"}"`:                             `"{\"k\":\"@\"}"`,
	`"p%22w+d%2F%C3%A9%26x p%22w%20d%2F%C3%A9%26x"`:          `"@ @"`,
	`"aHVudGVyMiE= aHVudGVyMiE"`:                             `"@ @"`,
	`{"a": 12345678,"b":912345678}`:                          `{"a": "@","b":912345678}`,
	`"12345678abcd, pasted-key"`:                             `"@, @"`,
	`"@ secret"`:                                             `"@ @"`,
	`{"hunter2!":1,"12345678":{"hunter2!":2},"@":3,"@#2":4}`: `{"@#3":1,"@#4":{"@":2},"@":3,"@#2":4}`,
}

func marked(text string) string { return strings.ReplaceAll(text, "@", secrets.Redacted) }

func TestRedactJSON(t *testing.T) {
	for in, want := range redactions {
		if got := redactor.JSON(jsonx.Raw(marked(in))); string(got) != marked(want) {
			t.Errorf("%s\n got %s\nwant %s", in, got, marked(want))
		}
	}
}

func TestRedactBase64AtEveryOffset(t *testing.T) {
	for _, user := range []string{"a:", "ab:", "abc:"} {
		if got := redactor.Text(base64.StdEncoding.EncodeToString([]byte(user + "hunter2!."))); !strings.Contains(got, secrets.Redacted) {
			t.Errorf("after %q: %s", user, got)
		}
	}
}

const login = "user=ops/admin+1\npass=grün/Tiger+88= 100%41 \\n &amp; 🔑"

// escapings write one character, and name the one that they cannot leave as it is.
var escapings = []struct {
	own    rune
	escape func(rune) string
}{
	{'%', func(c rune) string { return strings.ReplaceAll(fmt.Sprintf(" % X", string(c)), " ", "%") }},
	{'&', func(c rune) string { return fmt.Sprintf("&#%d;", c) }},
	{'\\', func(c rune) (text string) {
		for _, unit := range utf16.Encode([]rune{c}) {
			text += fmt.Sprintf(`\u%04x`, unit)
		}
		return text
	}},
}

func FuzzAnyMixOfEscapes(f *testing.F) {
	for seed := range uint64(50) {
		f.Add(seed, "a %20 \\t")
	}
	r := secrets.NewRedactor(login)
	f.Fuzz(func(t *testing.T, seed uint64, around string) {
		random, text := rand.New(rand.NewPCG(seed, 0)), login
		for range 1 + random.IntN(2) {
			e, escaped := escapings[random.IntN(len(escapings))], ""
			for _, c := range text {
				if c == e.own || random.IntN(2) == 0 {
					escaped += e.escape(c)
				} else {
					escaped += string(c)
				}
			}
			text = escaped
		}
		if got := r.Text(around + " <" + text + "> " + around); !strings.Contains(got, "<"+secrets.Redacted+">") {
			t.Errorf("%q became %q", text, got)
		}
	})
}

func TestRedactWhatPythonPrints(t *testing.T) {
	r := secrets.NewRedactor("user=ops/admin+1\npass=grün/Tiger+88=")
	for _, text := range []string{
		`user%3Dops/admin%2B1%0Apass%3Dgr%C3%BCn/Tiger%2B88%3D`,
		`user=ops/admin+1\npass=gr\u00fcn/Tiger+88=`,
		`user=ops/admin+1\npass=gr\xc3\xbcn/Tiger+88=`,
	} {
		if got := r.Text("a " + text + " b"); got != marked("a @ b") {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func FuzzRedactJSON(f *testing.F) {
	for in := range redactions {
		f.Add([]byte(marked(in)))
	}
	f.Fuzz(func(t *testing.T, in []byte) {
		out := redactor.JSON(in)
		if jsonx.Raw(in).IsValid() && (!out.IsValid() || strings.Contains(string(out), "hunter2!") || string(redactor.JSON(out)) != string(out)) {
			t.Errorf("%s became %s", in, out)
		}
	})
}

func BenchmarkRedactJSON(b *testing.B) {
	nearMiss := secrets.NewRedactor(strings.Repeat("a", 32000) + "b")
	for name, raw := range map[string]jsonx.Raw{
		"no match":  jsonx.Must(strings.Repeat("ordinary text ", 75000)),
		"near miss": jsonx.Must(strings.Repeat("a", 1<<20)),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(raw)))
			for b.Loop() {
				nearMiss.JSON(raw)
			}
		})
	}
}
