package awstest

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestTheTemplatesPolicies(t *testing.T) {
	s := Start(t)
	names := strings.NewReplacer("TABLE", s.Table, "BUCKET", s.Bucket, "QUEUE", s.QueueURL)
	const all, none = "api worker scheduler", ""
	for _, c := range []struct{ verb, target, allowed string }{
		{"DynamoDB_20120810.GetItem", `{"TableName":"TABLE"}`, all},
		{"DynamoDB_20120810.GetItem", `{"TableName":"TABLE2"}`, none},
		{"DynamoDB_20120810.Query", `{"TableName":"TABLE","IndexName":"index4"}`, all},
		{"DynamoDB_20120810.Scan", `{"TableName":"TABLE"}`, none},
		{"DynamoDB_20120810.BatchGetItem", `{"RequestItems":{"TABLE":{}}}`, all},
		{"DynamoDB_20120810.BatchGetItem", `{"RequestItems":{"TABLE":{},"other":{}}}`, none},
		{"DynamoDB_20120810.TransactWriteItems", `{"TransactItems":[{"Put":{"TableName":"TABLE"}},{"Delete":{"TableName":"TABLE"}},{"ConditionCheck":{"TableName":"TABLE"}}]}`, all},
		{"DynamoDB_20120810.TransactWriteItems", `{"TransactItems":[{"Put":{"TableName":"TABLE"}},{"Update":{"TableName":"TABLE"}}]}`, none},
		{"AmazonSQS.SendMessage", `{"QueueUrl":"QUEUE"}`, all},
		{"AmazonSQS.ReceiveMessage", `{"QueueUrl":"QUEUE"}`, "worker"},
		{"AmazonSQS.SendMessage", `{"QueueUrl":"QUEUE2"}`, none},
		{"secretsmanager.GetSecretValue", `{}`, none},
		{"PUT", "/BUCKET/runs/a/b?x-id=PutObject", all},
		{"GET", "/BUCKET/items/a", all},
		{"GET", "/BUCKET/files/a", "worker"},
		{"PUT", "/BUCKET/files/a", none},
		{"PUT", "/BUCKET/runs/a?acl", none},
		{"DELETE", "/BUCKET/runs/a", all},
		{"DELETE", "/BUCKET/items/a", all},
		{"DELETE", "/BUCKET/files/a", none},
		{"PUT", "/BUCKET/artifacts/a?X-Amz-Expires=900", "api worker"},
		{"GET", "/BUCKET/artifacts/a?response-content-type=a", all},
		{"DELETE", "/BUCKET/artifacts/a", "api"},
	} {
		target := names.Replace(c.target)
		r := httptest.NewRequest(http.MethodPost, "/", nil)
		if strings.HasPrefix(target, "/") {
			r = httptest.NewRequest(c.verb, target, nil)
			r.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/s3/aws4_request")
		} else {
			r.Header.Set("X-Amz-Target", c.verb)
		}
		for name := range strings.FieldsSeq(all) {
			denied := s.template.policy(t, name).denied([]Call{classify(r, []byte(target))})
			if want := strings.Contains(c.allowed, name); want != (len(denied) == 0) {
				t.Errorf("%s, %s %s: denied %v, want allowed = %v", name, c.verb, c.target, denied, want)
			}
		}
	}
}

func TestDenyWinsAndAConditionalAllowGrantsNothing(t *testing.T) {
	p := policy{
		{Effect: "Allow", Action: []string{"s3:*"}, Resource: []string{"a/*"}},
		{Effect: "Deny", Action: []string{"s3:Get*"}, Resource: []string{"a/secret"}},
		{Effect: "Allow", Action: []string{"s3:*"}, Resource: []string{"b/*"}, Condition: []byte(`{}`)},
	}
	for resource, want := range map[string]bool{"a/open": true, "a/secret": false, "b/open": false, "ba/open": false} {
		if got := p.allows(Permission{"s3:GetObject", resource}); got != want {
			t.Errorf("%s: allowed = %v", resource, got)
		}
	}
}
