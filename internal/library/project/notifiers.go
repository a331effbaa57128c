package project

import (
	"cmp"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Notifier is a place that hears of a run's questions. Use is slack or webhook.
type Notifier struct {
	Use    string    `json:"use"`
	Config jsonx.Raw `json:"config,omitzero"`
}

// NotifierConfig is a Notifier's config, once its secrets are filled in.
type NotifierConfig struct {
	// Slack takes WebhookURL, or BotToken with ChannelID. BaseURL replaces the address of its Web API.
	WebhookURL string `json:"webhook_url"`
	BotToken   string `json:"bot_token"`
	ChannelID  string `json:"channel_id"`
	BaseURL    string `json:"base_url"`
	// A webhook takes URL, and Secret to sign with.
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

// realmNotifier is the one notifier of a realm.yaml. Its config has further
// keys, for taking answers in Slack, which are accepted and have no effect.
const realmNotifier = "slack_gate"

func (c *checker) notifiers(value jsonx.Raw) map[string]Notifier {
	var entries map[string]jsonx.Raw
	c.decode("notifiers", value, &entries, "a map from names to {use, config}")
	if len(entries) == 0 {
		return nil
	}
	notifiers := make(map[string]Notifier, len(entries))
	for name, entry := range entries {
		where := "notifiers." + name
		fields := c.fields(where, entry, "use", "type", "config")
		n := Notifier{Config: fields["config"]}
		c.decode(where+".type", fields["type"], &n.Use, "text")
		c.decode(where+".use", fields["use"], &n.Use, "text")
		var config NotifierConfig
		c.decode(where+".config", n.Config, &config, "a map whose addresses, tokens and ids are text")
		switch {
		case name == realmNotifier && cmp.Or(n.Use, "slack") == "slack":
			n.Use = "slack"
		case n.Use == "slack":
			c.fields(where+".config", n.Config, "webhook_url", "bot_token", "channel_id", "base_url")
		case n.Use == "webhook":
			c.fields(where+".config", n.Config, "url", "secret")
		default:
			c.refuse("%s.use must be slack or webhook", where)
		}
		if n.Use == "slack" && config.WebhookURL == "" && (config.BotToken == "" || config.ChannelID == "") {
			c.refuse("%s.config needs webhook_url, or bot_token and channel_id", where)
		}
		if n.Use == "webhook" && config.URL == "" {
			c.refuse("%s.config needs url", where)
		}
		notifiers[name] = n
	}
	return notifiers
}
