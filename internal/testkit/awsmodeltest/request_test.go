package awsmodeltest

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestRequestsOfEachProtocol(t *testing.T) {
	Require(t)
	for _, c := range []struct{ service, request, body, want string }{
		{"dynamodb", "POST / Query", `{"TableName":"table","IndexName":"index1"}`, ""},
		{"dynamodb", "POST / Query", `{"TableName":"table","IndexName":"i1"}`, "Query.IndexName: length 2 is under the minimum of 3"},
		{"dynamodb", "POST / Query", `{"TableName":"table","IndexName":"an index"}`, "does not match"},
		{"dynamodb", "POST / Query", `{"TableName":"table","Limit":0}`, "value 0 is under"},
		{"dynamodb", "POST / Query", `{"TableName":"table","Select":"SOME"}`, "is not one of"},
		{"dynamodb", "POST / Query", `{"TableName":"table","Sort":true}`, "no member Sort"},
		{"dynamodb", "POST / TransactWriteItems", `{"TransactItems":[` + strings.Repeat("{},", 100) + `{}]}`, "size 101 is over"},
		{"sqs", "POST / SendMessage", `{"QueueUrl":"q"}`, "MessageBody is required"},
		{"ssm", "POST / GetParameter", `{"Name":""}`, "length 0 is under"},
		{"cloudformation", "POST / ", "Action=UpdateStack&StackName=s&Capabilities.member.1=CAPABILITY_IAM", ""},
		{"cloudformation", "POST / ", "Action=UpdateStack&StackName=s&ClientRequestToken=a_b", "ClientRequestToken"},
		{"cloudformation", "POST / ", "Action=UpdateStack&StackName=s&Capabilities.member.1=CAPABILITY_IAM&Capabilities.member.2=ALL", "Capabilities[1]"},
		{"s3", "PUT /bucket/a/b?x-id=PutObject ", "data", ""},
		{"s3", "GET /bucket?list-type=2&encoding-type=xml ", "", "ListObjectsV2.EncodingType"},
		{"s3", "POST /bucket?delete ", "<Delete><Object><Key></Key></Object></Delete>", "DeleteObjects.Delete.Objects[0].Key"},
		{"s3", "PATCH /bucket/a ", "", "no operation"},
		{"lambda", "POST /2015-03-31/functions/a%20b/invocations ", "{}", "Invoke.FunctionName"},
		{"bedrock", "POST /model/amazon.nova-pro-v1%3A0/converse ", `{"messages":[{"role":"user","content":[{"text":"a"}]}]}`, ""},
		{"bedrock", "POST /model/amazon.nova-pro-v1%3A0/converse ", `{"system":[{"text":""}]}`, "Converse.system[0].text"},
	} {
		parts := strings.Split(c.request, " ")
		r := httptest.NewRequest(parts[0], parts[1], nil)
		r.Header.Set("X-Amz-Target", "Service."+parts[2])
		r.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/"+c.service+"/aws4_request")
		if got := strings.Join(request(r, []byte(c.body)), "\n"); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s %s %.80s: got %q, want %q", c.service, c.request, c.body, got, c.want)
		}
	}
}
