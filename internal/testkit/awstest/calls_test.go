package awstest

import (
	"fmt"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit/awsmodeltest"
)

type object = map[string]any

// creation turns a resource's properties into the API calls that CloudFormation makes for them.
type creation struct {
	properties object
	problems   []string
}

// take removes a property that goes to a call of its own.
func (c *creation) take(name string) any {
	defer delete(c.properties, name)
	return c.properties[name]
}

// call checks an input, unless it needs a property that the resource lacks.
func (c *creation) call(service, operation string, input object) {
	for _, value := range input {
		if value == nil {
			return
		}
	}
	c.problems = append(c.problems, awsmodeltest.Input(service, operation, input)...)
}

// create checks the properties that are left, with the name that CloudFormation would make up.
func (c *creation) create(service, operation, nameMember string) {
	if nameMember != "" && c.properties[nameMember] == nil {
		c.properties[nameMember] = "stepwell-name"
	}
	c.call(service, operation, c.properties)
}

// asText turns a document into the JSON text that an API takes.
func (c *creation) asText(name string) {
	c.properties[name] = string(jsonx.Must(c.properties[name]))
}

// refusals lists what AWS's API models refuse in a resource. A property that no case moves
// must be a member of the create call, so none goes unchecked.
func refusals(t *testing.T, r resource) []string {
	t.Helper()
	c := &creation{}
	check(t, jsonx.Unmarshal(r.Properties, &c.properties))
	const name = "stepwell-name"
	switch p := c.properties; r.Type {
	case "AWS::DynamoDB::Table":
		c.call("dynamodb", "UpdateTimeToLive", object{"TableName": name, "TimeToLiveSpecification": c.take("TimeToLiveSpecification")})
		c.call("dynamodb", "UpdateContinuousBackups", object{"TableName": name, "PointInTimeRecoverySpecification": c.take("PointInTimeRecoverySpecification")})
		c.create("dynamodb", "CreateTable", "TableName")
	case "AWS::S3::Bucket":
		var rules []any
		for _, rule := range c.take("BucketEncryption").(object)["ServerSideEncryptionConfiguration"].([]any) {
			rules = append(rules, object{"ApplyServerSideEncryptionByDefault": rule.(object)["ServerSideEncryptionByDefault"]})
		}
		c.call("s3", "PutBucketEncryption", object{"Bucket": name, "ServerSideEncryptionConfiguration": object{"Rules": rules}})
		for property, operation := range map[string]string{
			"LifecycleConfiguration": "PutBucketLifecycleConfiguration", "OwnershipControls": "PutBucketOwnershipControls",
			"PublicAccessBlockConfiguration": "PutPublicAccessBlock",
		} {
			c.call("s3", operation, object{"Bucket": name, property: c.take(property)})
		}
		c.create("s3", "CreateBucket", "Bucket")
	case "AWS::S3::BucketPolicy":
		p["Policy"] = string(jsonx.Must(c.take("PolicyDocument")))
		c.create("s3", "PutBucketPolicy", "")
	case "AWS::SQS::Queue":
		for attribute := range p {
			c.asText(attribute)
		}
		c.call("sqs", "CreateQueue", object{"QueueName": name, "Attributes": p})
	case "AWS::Logs::LogGroup":
		c.call("logs", "PutRetentionPolicy", object{"LogGroupName": name, "RetentionInDays": c.take("RetentionInDays")})
		c.create("logs", "CreateLogGroup", "LogGroupName")
	case "AWS::CloudWatch::Alarm":
		c.create("cloudwatch", "PutMetricAlarm", "AlarmName")
	case "AWS::CloudWatch::Dashboard":
		c.create("cloudwatch", "PutDashboard", "")
	case "AWS::IAM::Role":
		policies, _ := c.take("Policies").([]any)
		for _, inline := range policies {
			inline.(object)["RoleName"] = name
			c.problems = append(c.problems, refusals(t, resource{Type: "AWS::IAM::RolePolicy", Properties: jsonx.Must(inline)})...)
		}
		c.asText("AssumeRolePolicyDocument")
		c.create("iam", "CreateRole", "RoleName")
	case "AWS::IAM::RolePolicy":
		c.asText("PolicyDocument")
		c.create("iam", "PutRolePolicy", "")
	case "AWS::Lambda::Function":
		tags := object{}
		for _, tag := range c.take("Tags").([]any) {
			tags[tag.(object)["Key"].(string)] = tag.(object)["Value"]
		}
		p["Tags"] = tags
		c.call("lambda", "PutFunctionRecursionConfig", object{"FunctionName": name, "RecursiveLoop": c.take("RecursiveLoop")})
		c.create("lambda", "CreateFunction", "FunctionName")
	case "AWS::Lambda::Permission":
		c.create("lambda", "AddPermission", "StatementId")
	case "AWS::Lambda::EventSourceMapping":
		c.create("lambda", "CreateEventSourceMapping", "")
	case "AWS::Lambda::EventInvokeConfig":
		c.create("lambda", "PutFunctionEventInvokeConfig", "")
	case "AWS::Scheduler::Schedule":
		c.create("scheduler", "CreateSchedule", "")
	case "AWS::ApiGatewayV2::Api":
		c.asText("Body")
		c.create("apigatewayv2", "ImportApi", "")
	case "AWS::ApiGatewayV2::Stage":
		c.create("apigatewayv2", "CreateStage", "")
	default:
		return []string{"no API call is known for " + r.Type}
	}
	return c.problems
}

// unknownActions lists each Action in a document that matches nothing in IAM's reference, which cfn-lint carries.
func unknownActions(t *testing.T, document jsonx.Raw) (problems []string) {
	t.Helper()
	var walk func(value any, isAction bool)
	walk = func(value any, isAction bool) {
		switch value := value.(type) {
		case object:
			for name, member := range value {
				walk(member, name == "Action" || name == "NotAction")
			}
		case []any:
			for _, item := range value {
				walk(item, isAction)
			}
		case string:
			if isAction && !isKnownAction(t, strings.ToLower(value)) {
				problems = append(problems, fmt.Sprintf("IAM has no action %s", value))
			}
		}
	}
	var tree any
	check(t, jsonx.Unmarshal(document, &tree))
	walk(tree, false)
	return problems
}

var iamReference = sync.OnceValues(func() (services map[string]struct{ Actions map[string]struct{} }, err error) {
	err = awsmodeltest.ReadData("cfnlint/data/AdditionalSpecs/Policies.json", &services)
	return services, err
})

func isKnownAction(t *testing.T, action string) bool {
	t.Helper()
	services, err := iamReference()
	check(t, err)
	service, pattern, _ := strings.Cut(action, ":")
	for name := range services[service].Actions {
		if matched, _ := path.Match(pattern, name); matched {
			return true
		}
	}
	return false
}
