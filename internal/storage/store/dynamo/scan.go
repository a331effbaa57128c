package dynamo

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/stepwell/stepwell/internal/storage/store"
)

// Scan visits every item once, under the port's keys, for a backup; no function's role allows it.
// It sees all that was committed before it began, but perhaps only part of a later commit.
func (s *Store) Scan(ctx context.Context, visit func(store.Item) error) error {
	pages := dynamodb.NewScanPaginator(s.table.client(), &dynamodb.ScanInput{TableName: &s.table.name, ConsistentRead: aws.Bool(true)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return explain(err)
		}
		for _, attrs := range page.Items {
			item := decode(attrs)
			stored := item.PK
			if unplace(&item); placed(item).PK != stored && layoutOf(store.Table, item.PK).copied {
				continue // Only the first copy is visited.
			}
			if err := visit(item); err != nil {
				return err
			}
		}
	}
	return nil
}
