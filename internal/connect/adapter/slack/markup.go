package slack

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// maxDepth is well past any layout that Slack takes.
const maxDepth = 16

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// Escape makes text safe inside a message: Slack's mentions and labelled links are all written in angle brackets.
func Escape(text string) string { return escaper.Replace(text) }

// liveTypes are the blocks and elements that mention or link without angle brackets.
var liveTypes = []string{"broadcast", "user", "usergroup", "link", "markdown"}

// inert escapes the formatted text in blocks, and refuses what cannot be escaped.
func inert(value jsonx.Raw, depth int) (_ jsonx.Raw, err error) {
	if depth > maxDepth {
		return nil, adapter.BadParams("%s: blocks is nested more than %d deep.", operation, maxDepth)
	}
	switch value.Kind() {
	case '[':
		var items []jsonx.Raw
		for _, item := range gjson.ParseBytes(value).Array() {
			clean, err := inert(jsonx.Raw(item.Raw), depth+1)
			if err != nil {
				return nil, err
			}
			items = append(items, clean)
		}
		return jsonx.Marshal(items)
	case '{':
		kind := gjson.GetBytes(value, "type").Str
		if slices.Contains(liveTypes, kind) || jsonx.Member(value, "url") != nil {
			return nil, adapter.BadParams("%s: a %.40q in blocks can mention or link. To allow that, set markup: true in the adapter's config.", operation, kind)
		}
		var pairs []jsonx.Pair
		for name, member := range jsonx.Members(value) {
			if member, err = inert(member, depth+1); err != nil {
				return nil, err
			}
			pairs = append(pairs, jsonx.Pair{Name: name, Value: member})
		}
		if value = jsonx.Object(pairs...); kind == "mrkdwn" {
			// Unless it is verbatim, Slack makes a mention of a bare @here in a block.
			value = jsonx.Set(value, "text", jsonx.Must(Escape(gjson.GetBytes(value, "text").Str)))
			value = jsonx.Set(value, "verbatim", jsonx.Raw("true"))
		}
	}
	return value, nil
}
