package definition

import (
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/shorten"
)

// block reads typed settings from one map of a file. A wrong value is reported and read as
// absent, and so is every key of an absent block: reading goes on, and errors are listed together.
type block struct {
	*report
	// name is the path to the map, such as steps.review.gate, and at is the place of its key.
	name string
	at   position
	// node is nil if the block is absent or not a map.
	node *node
}

func (b block) present() bool { return b.node != nil }

func (b block) entries() []entry {
	if b.node == nil {
		return nil
	}
	return b.node.entries
}

func (b block) keys() []string {
	keys := make([]string, len(b.entries()))
	for i, e := range b.entries() {
		keys[i] = e.key
	}
	return keys
}

// get returns a key's value; nil if it is absent or empty.
func (b block) get(key string) *node {
	if n := b.node.find(key).value; n != nil && n.kind != nullNode {
		return n
	}
	return nil
}

func (b block) has(key string) bool { return b.get(key) != nil }

// place returns a key's position, or the block's own if the key is absent.
func (b block) place(key string) position {
	if e := b.node.find(key); e.value != nil {
		return e.position
	}
	return b.at
}

func (b block) path(key string) string {
	return strings.Trim(b.name+"."+shorten.Marked(key, maxNameBytes), ".")
}

// refuse reports an error at a key, in a sentence that starts with the key's path.
func (b block) refuse(key, code, format string, args ...any) {
	b.fail(b.place(key), code, "%s "+format, append([]any{b.path(key)}, args...)...)
}

// advise is refuse for a warning.
func (b block) advise(key, code, format string, args ...any) {
	b.warn(b.place(key), code, "%s "+format, append([]any{b.path(key)}, args...)...)
}

// only narrows the block to one entry, so that reading a large map's keys in turn takes linear time.
func (b block) only(e entry) block {
	b.node = &node{kind: mapNode, entries: []entry{e}}
	return b
}

func (b block) require(keys ...string) {
	for _, key := range keys {
		if n := b.get(key); b.present() && (n == nil || n.kind == textNode && strings.TrimSpace(n.text) == "") {
			b.refuse(key, codeMissing, "is required")
		}
	}
}

// allow refuses every key but the known ones.
func (b block) allow(code string, known ...string) {
	for _, e := range b.entries() {
		if !slices.Contains(known, e.key) {
			b.fail(e.position, code, "unknown key %s%s", b.path(e.key), b.hint(e.key, known))
		}
	}
}

// expect warns of every key but the known ones.
func (b block) expect(code string, known ...string) {
	for _, e := range b.entries() {
		if !slices.Contains(known, e.key) {
			b.warn(e.position, code, "unknown key %s is ignored%s", b.path(e.key), b.hint(e.key, known))
		}
	}
}

func (b block) typed(key string, kind nodeKind) *node {
	n := b.get(key)
	switch {
	case n == nil || n.kind == kind:
		return n
	case kind == textNode && n.isScalar():
		b.refuse(key, codeValue, "must be text, not %s; put it in quotes", n.kind)
	default:
		b.refuse(key, codeValue, "must be %s, not %s", kind, n.kind)
	}
	return nil
}

func (b block) child(key string) block {
	return block{b.report, b.path(key), b.place(key), b.typed(key, mapNode)}
}

// member is child for one of a map of named blocks, none of which may be empty.
func (b block) member(e entry) block {
	if e.value.kind == nullNode {
		b.only(e).refuse(e.key, codeMissing, "is empty; indent its keys under it")
	}
	return b.only(e).child(e.key)
}

// children reads a list of maps.
func (b block) children(key string) []block {
	var blocks []block
	if list := b.typed(key, listNode); list != nil {
		for _, item := range list.items {
			blocks = append(blocks, b.member(entry{item.position, key, item}))
		}
	}
	return blocks
}

func (b block) text(key string) string {
	if n := b.typed(key, textNode); n != nil {
		return n.text
	}
	return ""
}

// scalar is text for a key that also takes a number or a boolean, as written.
func (b block) scalar(key string) string {
	if n := b.get(key); n != nil && n.isScalar() {
		return n.text
	}
	return b.text(key)
}

func (b block) flag(key string) bool {
	n := b.typed(key, booleanNode)
	return n != nil && n.literal == "true"
}

// oneOf returns "" if the key is absent or wrong.
func (b block) oneOf(key string, allowed ...string) string {
	n := b.typed(key, textNode)
	if n == nil || !b.among(key, n, allowed) {
		return ""
	}
	return n.text
}

func (b block) among(key string, n *node, allowed []string) bool {
	if slices.Contains(allowed, n.text) {
		return true
	}
	b.fail(n.position, codeValue, "%s is %q, which is not one of %s%s",
		b.path(key), shorten.Marked(n.text, 80), strings.Join(allowed, ", "), b.hint(n.text, allowed))
	return false
}

// whole returns 0 if the key is absent or wrong.
func (b block) whole(key string, least, most int64) int64 {
	n := b.get(key)
	if n == nil {
		return 0
	}
	if r, ok := exact(gjson.Parse(n.literal)); ok && r.IsInt() && r.Num().IsInt64() {
		if i := r.Num().Int64(); least <= i && i <= most {
			return i
		}
	}
	b.refuse(key, codeValue, "must be a whole number from %d to %d, not %s", least, most, shorten.Marked(string(n.json()), 80))
	return 0
}

func (b block) positive(key string, most int64) int { return int(b.whole(key, 1, most)) }

// list returns the items of a list of text. A number or a boolean counts as the text that was written.
func (b block) list(key string) []*node {
	list := b.typed(key, listNode)
	if list == nil {
		return nil
	}
	var items []*node
	for _, item := range list.items {
		if !item.isScalar() || strings.TrimSpace(item.text) == "" {
			b.fail(item.position, codeValue, "each item of %s must be text that is not blank", b.path(key))
			continue
		}
		items = append(items, item)
	}
	return items
}

// oneOrMore is list for a key that also takes a single value, and refuses an empty list.
func (b block) oneOrMore(key string) []*node {
	n := b.get(key)
	if n != nil && n.isScalar() {
		return []*node{n}
	}
	if n != nil && n.kind == listNode && len(n.items) == 0 {
		b.refuse(key, codeValue, "must list at least one value")
	}
	return b.list(key)
}

func textsOf(items []*node) []string {
	var texts []string
	for _, item := range items {
		texts = append(texts, item.text)
	}
	return texts
}

// distinct drops repeats, keeping the order.
func distinct(texts []string) []string {
	seen := make(map[string]bool, len(texts))
	return slices.DeleteFunc(texts, func(text string) bool {
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
}

// checkName refuses a name that cannot serve as a key in storage or be shown on one line.
func (r *report) checkName(at position, what, name string) {
	if strings.TrimSpace(name) == "" || len(name) > maxNameBytes || strings.ContainsFunc(name, unicode.IsControl) {
		r.fail(at, codeValue, "%s %q must be 1 to %d bytes long, not blank, and on one line", what, shorten.Marked(name, 80), maxNameBytes)
	}
}
