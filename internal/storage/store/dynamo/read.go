package dynamo

import (
	"context"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/stepwell/stepwell/internal/storage/store"
)

// maxBatchKeys is BatchGetItem's limit.
const maxBatchKeys = 100

// Get implements store.Backend.
func (s *table) Get(ctx context.Context, key store.Key) (store.Item, error) {
	if !key.Valid() {
		return store.Item{}, store.ErrNotFound
	}
	out, err := s.client().GetItem(ctx, &dynamodb.GetItemInput{TableName: &s.name, Key: encodeKey(key), ConsistentRead: aws.Bool(true)})
	if err != nil {
		return store.Item{}, explain(err)
	}
	if len(out.Item) == 0 {
		return store.Item{}, store.ErrNotFound
	}
	return decode(out.Item), nil
}

// GetMany implements store.Backend.
func (s *table) GetMany(ctx context.Context, keys []store.Key) ([]store.Item, error) {
	// DynamoDB refuses a repeated key, and answers in any order.
	found := make(map[store.Key]*store.Item, len(keys))
	var wanted []attributes
	for _, key := range keys {
		if _, repeated := found[key]; !repeated && key.Valid() {
			found[key] = nil
			wanted = append(wanted, encodeKey(key))
		}
	}
	for batch := range slices.Chunk(wanted, maxBatchKeys) {
		if err := s.getBatch(ctx, batch, found); err != nil {
			return nil, err
		}
	}
	var items []store.Item
	for _, key := range keys {
		if item := found[key]; item != nil {
			items = append(items, *item)
		}
	}
	return items, nil
}

// getBatch asks again for the keys that DynamoDB leaves unprocessed.
func (s *table) getBatch(ctx context.Context, keys []attributes, found map[store.Key]*store.Item) error {
	for attempt, stalled := 0, 0; stalled < maxAttempts; attempt++ {
		out, err := s.client().BatchGetItem(ctx, &dynamodb.BatchGetItemInput{
			RequestItems: map[string]types.KeysAndAttributes{s.name: {Keys: keys, ConsistentRead: aws.Bool(true)}},
		})
		if err != nil {
			return explain(err)
		}
		for _, attrs := range out.Responses[s.name] {
			item := decode(attrs)
			found[item.Key] = &item
		}
		left := out.UnprocessedKeys[s.name].Keys
		if len(left) == 0 {
			return nil
		}
		if len(left) == len(keys) {
			stalled++
		}
		keys = left
		if err := store.Backoff(ctx, attempt); err != nil {
			return err
		}
	}
	return throttled()
}

// Query implements store.Backend.
func (s *table) Query(ctx context.Context, q store.Query) ([]store.Item, error) {
	if ok, err := store.CheckQuery(q); !ok {
		return nil, err
	}
	in := s.queryInput(q)
	var items []store.Item
	for {
		want := min(q.Limit-len(items), math.MaxInt32-1)
		if q.After != "" && q.Before != "" {
			want++ // BETWEEN may return the item at a bound.
		}
		in.Limit = aws.Int32(int32(want))
		out, err := s.client().Query(ctx, in)
		if err != nil {
			return nil, explain(err)
		}
		for _, attrs := range out.Items {
			item := decode(attrs)
			if sk := item.SortKey(q.Index); sk <= q.After || (q.Before != "" && sk >= q.Before) {
				continue
			}
			if items = append(items, item); len(items) == q.Limit {
				return items, nil
			}
		}
		// A reply stops at 1 MB, wherever the range ends.
		if in.ExclusiveStartKey = out.LastEvaluatedKey; len(out.LastEvaluatedKey) == 0 {
			return items, nil
		}
	}
}

func (s *table) queryInput(q store.Query) *dynamodb.QueryInput {
	name := names[q.Index]
	cond, values := name.pk+" = :p", attributes{":p": text(q.PK)}
	switch {
	case q.After != "" && q.Before != "":
		// A key takes one condition, and BETWEEN includes its bounds. Starting at the next
		// possible key spares reading, and paying for, the item that the caller already has.
		cond += " AND " + name.sk + " BETWEEN :a AND :b"
		if len(q.After) < store.MaxSKBytes {
			q.After += "\x00"
		}
	case q.After != "":
		cond += " AND " + name.sk + " > :a"
	case q.Before != "":
		cond += " AND " + name.sk + " < :b"
	}
	if q.After != "" {
		values[":a"] = bound(q.After)
	}
	if q.Before != "" {
		values[":b"] = bound(q.Before)
	}
	in := &dynamodb.QueryInput{
		TableName: &s.name, KeyConditionExpression: &cond, ExpressionAttributeValues: values,
		ScanIndexForward: aws.Bool(!q.Descending),
	}
	if q.Index == store.Table {
		in.ConsistentRead = aws.Bool(true)
	} else {
		in.IndexName = &name.index
	}
	return in
}

// bound lets a prefix followed by "\xff" end a range, although DynamoDB takes only UTF-8.
func bound(sk string) types.AttributeValue {
	return text(strings.ToValidUTF8(sk, string(utf8.MaxRune)))
}
