package dynamo

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/stepwell/stepwell/internal/storage/store"
)

// Commit implements store.Backend.
func (s *table) Commit(ctx context.Context, writes []store.Write) error {
	if err := store.CheckWrites(writes); err != nil || len(writes) == 0 {
		return err
	}
	for attempt := 0; ; attempt++ {
		err := s.send(ctx, writes)
		if err == nil {
			return nil
		}
		again, err := classify(err)
		if !again || attempt+1 == maxAttempts || store.Backoff(ctx, attempt) != nil {
			return err
		}
	}
}

// send makes a lone put or delete a plain write, which costs half as much as a transaction.
func (s *table) send(ctx context.Context, writes []store.Write) (err error) {
	parts := make([]types.TransactWriteItem, len(writes))
	for i := range writes {
		parts[i] = s.part(&writes[i])
	}
	switch put, del := parts[0].Put, parts[0].Delete; {
	case len(parts) == 1 && put != nil:
		_, err = s.client().PutItem(ctx, &dynamodb.PutItemInput{
			TableName: put.TableName, Item: put.Item,
			ConditionExpression: put.ConditionExpression, ExpressionAttributeValues: put.ExpressionAttributeValues,
		})
	case len(parts) == 1 && del != nil:
		_, err = s.client().DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName: del.TableName, Key: del.Key,
			ConditionExpression: del.ConditionExpression, ExpressionAttributeValues: del.ExpressionAttributeValues,
		})
	default:
		_, err = s.client().TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: parts})
	}
	return err
}

func (s *table) part(w *store.Write) types.TransactWriteItem {
	var cond *string
	var values attributes
	if w.If.Absent {
		cond = aws.String("attribute_not_exists(pk)")
	} else if w.If.Rev != "" {
		cond, values = aws.String("r = :r"), attributes{":r": text(w.If.Rev)}
	}
	switch w.Action {
	case store.Put:
		return types.TransactWriteItem{Put: &types.Put{
			TableName: &s.name, Item: encode(&w.Item), ConditionExpression: cond, ExpressionAttributeValues: values,
		}}
	case store.Delete:
		return types.TransactWriteItem{Delete: &types.Delete{
			TableName: &s.name, Key: encodeKey(w.Item.Key), ConditionExpression: cond, ExpressionAttributeValues: values,
		}}
	default:
		return types.TransactWriteItem{ConditionCheck: &types.ConditionCheck{
			TableName: &s.name, Key: encodeKey(w.Item.Key), ConditionExpression: cond, ExpressionAttributeValues: values,
		}}
	}
}

// classify returns the port's error for a failed write, and whether the same
// write may yet succeed. The SDK retries neither a clash with a transaction in
// progress nor throttling inside a transaction.
func classify(err error) (again bool, _ error) {
	if _, ok := errors.AsType[*types.ConditionalCheckFailedException](err); ok {
		return false, store.ErrConflict
	}
	if _, ok := errors.AsType[*types.TransactionConflictException](err); ok {
		return true, store.ErrConflict
	}
	result := explain(err)
	if canceled, ok := errors.AsType[*types.TransactionCanceledException](err); ok {
		for _, reason := range canceled.CancellationReasons {
			switch aws.ToString(reason.Code) {
			case "ConditionalCheckFailed":
				return false, store.ErrConflict
			case "TransactionConflict":
				again, result = true, store.ErrConflict
			case "ThrottlingError", "ProvisionedThroughputExceeded":
				again, result = true, throttled()
			}
		}
	}
	return again, result
}
