package awstest

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

func TestStartMakesTheTemplatesTable(t *testing.T) {
	s := Start(t)
	if other := Start(t); other.Table == s.Table || other.Bucket == s.Bucket || other.QueueURL == s.QueueURL {
		t.Error("two stacks share a name")
	}
	out, err := dynamodb.NewFromConfig(s.Config).DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: &s.Table})
	check(t, err)
	if keys, indexes := len(out.Table.KeySchema), len(out.Table.GlobalSecondaryIndexes); keys != 2 || indexes != 4 {
		t.Errorf("the table has %d keys and %d indexes, want 2 and 4", keys, indexes)
	}
}
