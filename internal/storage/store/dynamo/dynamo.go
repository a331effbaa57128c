// Package dynamo is the store on one DynamoDB table.
//
// An item has the keys pk and sk, its data in d, its revision in r and its
// expiry in x. The keys p1, s1 to p4, s4 place it in the global indexes index1
// to index4, which project every attribute. Partitions that many runs share are spread
// over several of DynamoDB's, as layouts says; no caller sees that.
package dynamo

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// maxAttempts bounds the retries that the SDK leaves to its caller.
const maxAttempts = 8

type attributes = map[string]types.AttributeValue

// names holds the attribute and index names of each store.Index.
var names = [...]struct{ pk, sk, index string }{
	{"pk", "sk", ""}, {"p1", "s1", "index1"}, {"p2", "s2", "index2"}, {"p3", "s3", "index3"}, {"p4", "s4", "index4"},
}

// Store implements store.Backend.
type Store struct {
	store.Backend
	table *table
}

// table is a store.Backend that takes keys as they are.
type table struct {
	client func() *dynamodb.Client
	name   string
}

// New returns the store in the named table. It sends no request.
func New(cfg aws.Config, name string) *Store {
	t := &table{name: name, client: sync.OnceValue(func() *dynamodb.Client { return dynamodb.NewFromConfig(cfg, keepConnections) })}
	return &Store{Backend: Spread(t), table: t}
}

// keepConnections spares the next query of many parts its handshakes. The SDK would keep only 10.
func keepConnections(o *dynamodb.Options) {
	if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
		o.HTTPClient = client.WithTransportOptions(func(t *http.Transport) { t.MaxIdleConnsPerHost = t.MaxIdleConns })
	}
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func encodeKey(key store.Key) attributes { return attributes{"pk": text(key.PK), "sk": text(key.SK)} }

func encode(item *store.Item) attributes {
	attrs := encodeKey(item.Key)
	attrs["r"] = text(item.Rev)
	if len(item.Data) > 0 {
		attrs["d"] = &types.AttributeValueMemberB{Value: item.Data}
	}
	if item.ExpiresAt != 0 {
		// Time to live counts seconds. Rounding up never deletes early.
		attrs["x"] = &types.AttributeValueMemberN{Value: strconv.FormatInt((int64(item.ExpiresAt)+999)/1000, 10)}
	}
	for i, key := range item.Indexes {
		if key != (store.Key{}) {
			attrs[names[i+1].pk], attrs[names[i+1].sk] = text(key.PK), text(key.SK)
		}
	}
	return attrs
}

func decode(attrs attributes) store.Item {
	str := func(name string) string {
		if s, ok := attrs[name].(*types.AttributeValueMemberS); ok {
			return s.Value
		}
		return ""
	}
	item := store.Item{Key: store.Key{PK: str("pk"), SK: str("sk")}, Rev: str("r")}
	if d, ok := attrs["d"].(*types.AttributeValueMemberB); ok {
		item.Data = d.Value
	}
	if x, ok := attrs["x"].(*types.AttributeValueMemberN); ok {
		seconds, _ := strconv.ParseInt(x.Value, 10, 64) // encode wrote it.
		item.ExpiresAt = stamp.Time(seconds * 1000)
	}
	for i := range item.Indexes {
		item.Indexes[i] = store.Key{PK: str(names[i+1].pk), SK: str(names[i+1].sk)}
	}
	return item
}

func throttled() error {
	return fault.Unavailable("DynamoDB is limiting the rate of requests. Try again in a moment.").Retry(0)
}

// explain turns an error that the SDK has given up on into the port's.
func explain(err error) error {
	if retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool() {
		return throttled()
	}
	return fmt.Errorf("dynamo: %w", err)
}
