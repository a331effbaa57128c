package slack_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/adapter/slack"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit/slacktest"
)

func post(t *testing.T, s *slacktest.Server, markup bool, params string) *fault.Error {
	t.Helper()
	a, err := slack.New(fmt.Appendf(nil, `{"webhook_url":%q,"markup":%t}`, s.URL, markup))
	if err != nil {
		t.Fatal(err)
	}
	output, err := a.Call(t.Context(), adapter.Request{Method: adapter.Create, Operation: "post_message", Params: jsonx.Raw(params)})
	if fault.As(err) == nil && string(output) != `{"ok":true}` {
		t.Fatalf("got %s, %v", output, err)
	}
	return fault.As(err)
}

func TestTextStaysTextUnlessMarkupIsOn(t *testing.T) {
	const params = `{"text":"<!channel> & <https://a.example|b>","blocks":[{"type":"section","fields":[{"type":"mrkdwn","text":"<@U1> @here"}]}]}`
	s := slacktest.Start(t)
	for markup, want := range map[bool]string{
		true:  params,
		false: `{"text":"&lt;!channel&gt; &amp; &lt;https://a.example|b&gt;","blocks":[{"type":"section","fields":[{"type":"mrkdwn","text":"&lt;@U1&gt; @here","verbatim":true}]}]}`,
	} {
		if err := post(t, s, markup, params); err != nil {
			t.Fatal(err)
		}
		if got := (<-s.Messages).Raw; got != want {
			t.Errorf("markup %t: sent %s", markup, got)
		}
	}
}

func TestBadParamsSendNothing(t *testing.T) {
	s := slacktest.Start(t)
	for _, params := range []string{
		`{}`, `{"text":1}`, `{"text":"a","blocks":{}}`,
		`{"text":"a","blocks":[{"type":"rich_text","elements":[{"type":"broadcast","range":"here"}]}]}`,
		`{"text":"a","blocks":[{"type":"actions","elements":[{"type":"button","url":"https://a.example"}]}]}`,
		`{"text":"a","blocks":` + strings.Repeat("[", 50) + strings.Repeat("]", 50) + `}`,
	} {
		if err := post(t, s, false, params); err == nil || err.Code != "ADAPTER_VALIDATION_FAILED" || len(s.Messages) > 0 {
			t.Errorf("%s: got %v", params, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	s := slacktest.Start(t)
	for status, word := range map[int]string{400: "invalid_payload", 403: "action_prohibited", 410: "channel_is_archived", 500: "rollup_error"} {
		s.Refuse(status, word)
		if err := post(t, s, false, `{"text":"a"}`); err == nil || err.Code != "ADAPTER_REQUEST_FAILED" || !strings.Contains(err.Message, word) || err.Retryable != (status == 500) {
			t.Errorf("%d: got %+v", status, err)
		}
	}
	s.Limit(7)
	if err := post(t, s, false, `{"text":"a"}`); err == nil || err.Code != "SERVICE_RATE_LIMITED" || err.RetryAfterMs != 7000 {
		t.Errorf("429: got %+v", err)
	}
	s.Refuse(502, "cannot forward "+s.URL)
	if err := post(t, s, false, `{"text":"a"}`); err == nil || strings.Contains(err.Message, slacktest.Token) {
		t.Errorf("502: got %+v", err)
	}
}
