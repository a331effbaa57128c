package traceparent

import "testing"

const ids = "-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-"

func FuzzParse(f *testing.F) {
	for text, want := range map[string]Header{
		"00" + ids + "01": "00" + ids + "01", " 00" + ids + "00\t": "00" + ids + "00", "cc" + ids + "01-more": "00" + ids + "01",
		"": "", "ff" + ids + "01": "", "00" + ids + "01-more": "", "00" + ids + "0A": "", "00" + ids + "01\r\nX: y": "",
		"00-00000000000000000000000000000000-00f067aa0ba902b7-01": "", "00-4bf92f3577b34da6a3ce929d0e0e4736-0000000000000000-01": "",
	} {
		if f.Add(text); Parse(text) != want {
			f.Errorf("%q gives %q, want %q", text, Parse(text), want)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		h := Parse(text)
		if below := h.Derive(text); Parse(string(h)) != h || Parse(string(below)) != below || h != "" && below[:35] != h[:35] {
			t.Errorf("%q gives %q, and below it %q", text, h, below)
		}
	})
}
