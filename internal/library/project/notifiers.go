package project

import (
	"cmp"
	"slices"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Notifier is a place that hears of runs' questions, and of what goes wrong unattended. Use is slack or webhook.
type Notifier struct {
	Use    string    `json:"use"`
	Config jsonx.Raw `json:"config,omitzero"`
	// On narrows what it hears. Without it, that is everything.
	On []string `json:"on,omitempty"`
}

// The values of Notifier.On.
const (
	OnApproval = "approval"
	OnFailure  = "failure"
)

// Hears reports whether the notifier wants one kind of word.
func (n Notifier) Hears(on string) bool { return len(n.On) == 0 || slices.Contains(n.On, on) }

// Hearing returns the names, in order, of the notifiers that want one kind of word.
func (s Settings) Hearing(on string) (names []string) {
	for name, n := range s.Notifiers {
		if n.Hears(on) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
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
		fields := c.fields(where, entry, "use", "type", "config", "on")
		n := Notifier{Config: fields["config"], On: c.on(where+".on", fields["on"])}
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

// on reads one kind of word, or a list of them.
func (c *checker) on(where string, value jsonx.Raw) (kinds []string) {
	if value == nil {
		return nil
	}
	if value.Kind() == '"' {
		value = jsonx.Must([]jsonx.Raw{value})
	}
	unknown := func(kind string) bool { return kind != OnApproval && kind != OnFailure }
	if jsonx.Unmarshal(value, &kinds) != nil || len(kinds) == 0 || slices.ContainsFunc(kinds, unknown) {
		c.refuse("%s must list %s, %s or both; %[3]s covers blocked and stalled runs and broken schedules too", where, OnApproval, OnFailure)
	}
	return kinds
}
