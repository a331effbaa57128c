package dynamo_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/dynamo"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/internal/testkit/awstest"
)

func TestContract(t *testing.T) {
	stack := awstest.Start(t)
	storetest.Run(t, dynamo.New(stack.Config, stack.Table), stack.Atomic)
}

// scripted gives the replies that no emulator does, in order, and then repeats the last.
func scripted(t *testing.T, replies ...string) (*dynamo.Store, *atomic.Int64) {
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reply := replies[min(int(calls.Add(1)), len(replies))-1]
		w.Header().Set("Content-Type", "application/x-amz-json-1.0")
		if strings.Contains(reply, "__type") {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	return dynamo.New(aws.Config{
		Region: "us-east-1", BaseEndpoint: &server.URL, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	}, "table"), &calls
}

func TestFailedCommits(t *testing.T) {
	exception := func(name string) string { return `{"__type":"com.amazonaws.dynamodb.v20120810#` + name + `"}` }
	canceled := func(first, second string) string {
		return `{"__type":"com.amazonaws.dynamodb.v20120810#TransactionCanceledException",
			"CancellationReasons":[{"Code":"` + first + `"},{"Code":"` + second + `"}]}`
	}
	succeeded := func(err error) bool { return err == nil }
	conflict := func(err error) bool { return errors.Is(err, store.ErrConflict) }
	unavailable := func(err error) bool {
		f := fault.As(err)
		return f != nil && f.Status == http.StatusServiceUnavailable && f.Retryable
	}
	internal := func(err error) bool { return err != nil && !conflict(err) && fault.As(err) == nil }
	writes := []store.Write{{Item: store.Item{Key: store.Key{PK: "p", SK: "a"}}}, {Item: store.Item{Key: store.Key{PK: "p", SK: "b"}}}}
	for name, c := range map[string]struct {
		writes  int
		replies []string
		want    func(error) bool
		calls   int64
	}{
		"put meets a transaction": {1, []string{exception("TransactionConflictException"), "{}"}, succeeded, 2},
		"transactions meet":       {2, []string{canceled("None", "TransactionConflict"), "{}"}, succeeded, 2},
		"they keep meeting":       {2, []string{canceled("None", "TransactionConflict")}, conflict, 8},
		"a condition fails too":   {2, []string{canceled("TransactionConflict", "ConditionalCheckFailed")}, conflict, 1},
		"throttled put":           {1, []string{exception("ProvisionedThroughputExceededException")}, unavailable, 1},
		"throttled transaction":   {2, []string{canceled("ThrottlingError", "None")}, unavailable, 8},
		"invalid transaction":     {2, []string{canceled("ValidationError", "None")}, internal, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, calls := scripted(t, c.replies...)
			if err := s.Commit(t.Context(), writes[:c.writes]); !c.want(err) || calls.Load() != c.calls {
				t.Errorf("got %v after %d requests", err, calls.Load())
			}
		})
	}
}

func TestPartialReplies(t *testing.T) {
	const a, b = `{"pk":{"S":"p"},"sk":{"S":"a"}}`, `{"pk":{"S":"p"},"sk":{"S":"b"}}`
	check := func(items []store.Item, err error) {
		t.Helper()
		if err != nil || len(items) != 2 || items[0].SK != "a" || items[1].SK != "b" {
			t.Errorf("got %v, %v; want a and b", items, err)
		}
	}
	s, _ := scripted(t, `{"Responses":{"table":[`+b+`]},"UnprocessedKeys":{"table":{"Keys":[`+a+`]}}}`, `{"Responses":{"table":[`+a+`]}}`)
	check(s.GetMany(t.Context(), []store.Key{{PK: "p", SK: "a"}, {PK: "p", SK: "b"}}))
	s, _ = scripted(t, `{"Items":[`+a+`],"LastEvaluatedKey":`+a+`}`, `{"Items":[`+b+`]}`)
	check(s.Query(t.Context(), store.Query{PK: "p", Limit: 5}))
}
