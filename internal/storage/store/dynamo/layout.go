package dynamo

import (
	"hash/crc32"
	"strings"

	"github.com/stepwell/stepwell/internal/storage/store"
)

// layout says how one of the port's partitions lies on DynamoDB's, each of which takes
// 1,000 write units and 3,000 read units a second. The zero layout keeps it as it is.
type layout struct {
	// parts is at most len(digits).
	parts int
	// copied puts every item in every part, so that reads of a single item are spread, and
	// writes cost more. Otherwise each item is in one part, and a query has to ask them all.
	copied bool
}

// layouts is a stored format: an item is not found once its row has changed.
//
// A name that ends with # stands for every key that starts with it. Each part of a key that
// the scheduler sweeps costs an idle stack a query a minute, so those have no more than they need.
// A partition whose reader relies on seeing its items in the order of their commits, such
// as a journal, a topic's events or a concurrency queue, must not be split.
var layouts = [...]map[string]layout{
	store.Table: {
		"approvals": {parts: 16},
		"audit":     {parts: 8},
		"alerts":    {parts: 4},
		"offers":    {parts: 4},
		"stalls":    {parts: 4},
		"usage":     {parts: 8},
		"usage#new": {parts: 4},
		"workflows": {parts: 8},

		"tokens":        {parts: 4, copied: true},
		"secret-store":  {parts: 4, copied: true},
		"secret-values": {parts: 4, copied: true},
		"secrets":       {parts: 4, copied: true},
		"vars":          {parts: 4, copied: true},
	},
	store.Index1: {
		"runs":              {parts: 16},
		"approvals#pending": {parts: 8},
		"tickets":           {parts: 4},
		"artifacts":         {parts: 4},
		"uploads":           {parts: 2},
		"event-rounds":      {parts: 2},
	},
	store.Index2: {
		"runs#":         {parts: 16},
		"approvals#due": {parts: 4},
		"tickets#":      {parts: 4},
	},
	store.Index3: {"runs#": {parts: 12}},
	store.Index4: {"due": {parts: 16}, "due-lanes": {parts: 4}, "traces": {parts: 8}},
}

// The key of a part is mark, one of digits, and the port's key.
const (
	mark   = "~"
	digits = "0123456789abcdef"
)

func layoutOf(index store.Index, pk string) layout {
	if strings.HasPrefix(pk, mark) {
		return layout{parts: 1} // Or it could be taken for a part of another.
	}
	if l, ok := layouts[index][pk]; ok {
		return l
	}
	return layouts[index][pk[:strings.IndexByte(pk, '#')+1]]
}

// key is the partition key of a part.
func (l layout) key(pk string, part int) string {
	if l.parts == 0 {
		return pk
	}
	return mark + digits[part:part+1] + pk
}

// home is the part that holds an item, or its first copy. An item never changes parts.
func (l layout) home(item store.Key) int {
	if l.parts == 0 || l.copied {
		return 0
	}
	return int(crc32.ChecksumIEEE([]byte(item.PK+item.SK)) % uint32(l.parts))
}

// PortKey returns the port's partition key for one of DynamoDB's.
func PortKey(pk string) string {
	if strings.HasPrefix(pk, mark) && len(pk) > len(mark) {
		return pk[len(mark)+1:]
	}
	return pk
}

// placed gives an item the keys that DynamoDB has it under.
func placed(item store.Item) store.Item {
	for i, key := range item.Indexes {
		l := layoutOf(store.Index1+store.Index(i), key.PK)
		item.Indexes[i].PK = l.key(key.PK, l.home(item.Key))
	}
	l := layoutOf(store.Table, item.PK)
	item.PK = l.key(item.PK, l.home(item.Key))
	return item
}

// unplace undoes placed.
func unplace(item *store.Item) {
	item.PK = PortKey(item.PK)
	for i := range item.Indexes {
		item.Indexes[i].PK = PortKey(item.Indexes[i].PK)
	}
}
