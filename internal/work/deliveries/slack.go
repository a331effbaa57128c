package deliveries

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/library/project"
)

// sectionRunes is under Slack's limit of 3,000 for a section's text.
const sectionRunes = 2900

// slackMessage has Text for notifications, and Blocks for the channel.
type slackMessage struct {
	Channel     string         `json:"channel,omitzero"`
	Text        string         `json:"text"`
	Blocks      []slackSection `json:"blocks"`
	Mrkdwn      bool           `json:"mrkdwn"`
	UnfurlLinks bool           `json:"unfurl_links"`
	UnfurlMedia bool           `json:"unfurl_media"`
}

type slackSection struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// Without these three characters, text can hold no mention and no labelled link.
var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackPlain escapes text, and cuts it to fit a section, never inside an escape.
func slackPlain(text string) string {
	whole := slackEscapes.Replace(text)
	cut := shorten.To(whole, sectionRunes)
	if cut == whole {
		return whole
	}
	if at := strings.LastIndexByte(cut, '&'); at > strings.LastIndexByte(cut, ';') {
		cut = cut[:at]
	}
	return cut + "…"
}

func slackQuestion(n notice) *slackMessage {
	q := n.Approval
	heading := cmp.Or(n.Run.Title, n.Run.WorkflowName) + " waits for a decision"
	if q.Step != "" {
		heading += " at " + q.Step
	}
	if n.Reminder > 0 {
		heading = "Reminder: " + heading
	}
	terms := "Choices: " + strings.Join(q.Choices, ", ")
	if q.Owner != "" {
		terms += "\nOwner: " + q.Owner
	}
	if q.URL == "" {
		terms += "\nApproval: " + q.ID
	}
	m := &slackMessage{}
	m.say(heading, q.Message, terms)
	m.link(q.URL, "Decide in the console")
	return m
}

// say adds a section for each text that is not empty.
func (m *slackMessage) say(texts ...string) {
	for _, text := range texts {
		if text = slackPlain(text); text != "" {
			m.Text += text + "\n"
			m.Blocks = append(m.Blocks, slackSection{"section", slackText{"plain_text", text}})
		}
	}
}

func (m *slackMessage) link(url, label string) {
	if link := slackEscapes.Replace(url); link != "" {
		m.Text += link + "\n"
		m.Blocks = append(m.Blocks, slackSection{"section", slackText{"mrkdwn", fmt.Sprintf("<%s|%s>", link, label)}})
	}
}

func (m *slackMessage) to(config project.NotifierConfig) post {
	m.Text = strings.TrimSuffix(m.Text, "\n")
	if config.BotToken == "" || config.ChannelID == "" {
		return post{url: config.WebhookURL, body: jsonx.Must(m)}
	}
	m.Channel = config.ChannelID
	return post{
		url: strings.TrimRight(cmp.Or(config.BaseURL, "https://slack.com/api"), "/") + "/chat.postMessage", body: jsonx.Must(m),
		header: map[string]string{"Authorization": "Bearer " + config.BotToken}, check: slackVerdict,
	}
}

// slackVerdict reads a reply of the Web API, which reports most failures with HTTP 200.
func slackVerdict(body []byte) *fault.Error {
	if gjson.GetBytes(body, "ok").Bool() {
		return nil
	}
	reason := gjson.GetBytes(body, "error").Str
	if strings.Trim(reason, "abcdefghijklmnopqrstuvwxyz_") != "" {
		reason = ""
	}
	err := refused("Slack refused the message (%.60s). Check the bot's token, and that it is in the channel.", reason)
	switch reason {
	case "ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout":
		return err.Retry(0)
	}
	return err
}
