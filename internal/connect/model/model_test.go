package model

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestJSON(t *testing.T) {
	for text, want := range map[string]string{
		` {"b":1,"a":9007199254740993} `:                 `{"b":1,"a":9007199254740993}`,
		"```json\n{\"a\":1}\n```":                        `{"a":1}`,
		"Here:\n```\n{\"a\":\"```go x```\"}\n```\nDone.": "{\"a\":\"```go x```\"}",
		"{\"a\":\"```{}```\"}":                           "{\"a\":\"```{}```\"}",
		"<think>{\"a\":0}</think>\n{\"a\":\"</think>\"}": `{"a":"</think>"}`,
		`{"a":1,"a":2}`:                                  "",
		`{"a":1} and more`:                               "",
		"```json\n{\"a\":":                               "",
		"":                                               "",
	} {
		if got, err := (Reply{Text: text}).JSON(); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %s, %v; want %s", text, got, err, want)
		}
	}
}

func FuzzJSON(f *testing.F) {
	f.Add("<think></think>```json\n{\"a\":[1]}\n```")
	f.Fuzz(func(t *testing.T, text string) {
		if value, err := (Reply{Text: text}).JSON(); (err == nil) != value.IsValid() || !strings.Contains(text, string(value)) {
			t.Errorf("%q gave %s, %v", text, value, err)
		}
	})
}

func TestFailure(t *testing.T) {
	for _, c := range []struct {
		status              int
		header, value, body string
		want                Error
	}{
		{429, "Retry-After", "1.5", `{"error":"slow down"}`, Error{RateLimited, "HTTP 429: slow down", 1500 * time.Millisecond}},
		{429, "Retry-After-Ms", "20", `{"message":"wait","code":429}`, Error{RateLimited, "HTTP 429: wait", 20 * time.Millisecond}},
		{502, "Retry-After", "Sun, 06 Nov 1994 08:49:37 GMT", "<html>", Error{Unavailable, "HTTP 502: Bad Gateway", 0}},
		{402, "", "", `{"error":{"code":402,"message":"pay"}}`, Error{NoCredit, "HTTP 402: pay", 0}},
		{400, "", "", `{"error":{"message":"You have reached your specified API usage limits"}}`, Error{NoQuota, "HTTP 400: You have reached your specified API usage limits", 0}},
		{404, "", "", "", Error{Rejected, "HTTP 404: Not Found", 0}},
	} {
		res := &http.Response{StatusCode: c.status, Header: http.Header{c.header: {c.value}}, Body: io.NopCloser(strings.NewReader(c.body))}
		if got := Failure(res, errors.New("the SDK's words")); *got != c.want {
			t.Errorf("got %+v, want %+v", *got, c.want)
		}
	}
}

func TestChoices(t *testing.T) {
	if c, err := Parse("bedrock:us.amazon.nova-pro-v1:0"); err != nil || c.ID != "us.amazon.nova-pro-v1:0" || c.Price != nil || c.NeedsKey() {
		t.Errorf("got %+v, %v", c, err)
	}
	if c, err := Parse("anthropic:claude-haiku-4-5"); err != nil || !c.NeedsKey() || c.Price.Cost(Usage{1000, 100}) != 1500 {
		t.Errorf("got %+v, %v", c, err)
	}
	for _, bad := range []string{"gpt-5", "openai:", "google:gemini", "openai: gpt-5"} {
		if _, err := Parse(bad); err == nil {
			t.Errorf("%q was taken", bad)
		}
	}
	if p, err := ParsePrice("0.1, 0.25"); err != nil || p.Cost(Usage{30, 0}) != 3 || p.Cost(Usage{0, 1}) != 1 {
		t.Errorf("got %+v, %v", p, err)
	}
	for _, bad := range []string{"3", "3,x", "-1,1", "NaN,1", "1,Inf", "1,2,3"} {
		if _, err := ParsePrice(bad); err == nil {
			t.Errorf("%q was taken", bad)
		}
	}
}
