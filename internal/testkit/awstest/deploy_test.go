package awstest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit/awsmodeltest"
)

// kinds has the permissions that the handlers in CloudFormation's resource schemas (August 2026)
// list for each type: all of read's, and those of create, update and delete for the properties
// that the templates set. Customer-managed keys, imports and the like are left out.
var kinds = map[string]struct {
	// arn lacks only the end of the resource's name.
	arn, service string
	// unscoped are the actions that take no resource.
	actions, unscoped string
}{
	"AWS::DynamoDB::Table": {"arn:aws:dynamodb:" + regional + "table/stepwell-", "dynamodb", `CreateTable DeleteTable UpdateTable
		UpdateTimeToLive UpdateContinuousBackups TagResource UntagResource ListTagsOfResource GetResourcePolicy DescribeTable
		DescribeTimeToLive DescribeContinuousBackups DescribeContributorInsights DescribeKinesisStreamingDestination`, ""},
	"AWS::S3::Bucket": {"arn:aws:s3:::stepwell-", "s3", `CreateBucket DeleteBucket ListBucket TagResource UntagResource ListTagsForResource
		PutBucketTagging PutEncryptionConfiguration PutLifecycleConfiguration PutBucketOwnershipControls PutBucketPublicAccessBlock
		GetAccelerateConfiguration GetAnalyticsConfiguration GetEncryptionConfiguration GetIntelligentTieringConfiguration
		GetInventoryConfiguration GetLifecycleConfiguration GetMetricsConfiguration GetReplicationConfiguration GetBucketAbac GetBucketAcl
		GetBucketCORS GetBucketLogging GetBucketMetadataTableConfiguration GetBucketNotification GetBucketObjectLockConfiguration
		GetBucketOwnershipControls GetBucketPublicAccessBlock GetBucketTagging GetBucketVersioning GetBucketWebsite`, ""},
	"AWS::S3::BucketPolicy": {"arn:aws:s3:::stepwell-", "s3", "GetBucketPolicy PutBucketPolicy DeleteBucketPolicy", ""},
	"AWS::SQS::Queue": {"arn:aws:sqs:" + regional + "stepwell-", "sqs",
		"CreateQueue DeleteQueue GetQueueUrl GetQueueAttributes SetQueueAttributes ListQueueTags TagQueue UntagQueue", ""},
	"AWS::Logs::LogGroup": {"arn:aws:logs:" + regional + "log-group:stepwell-", "logs", `CreateLogGroup DeleteLogGroup PutRetentionPolicy
		DeleteRetentionPolicy GetDataProtectionPolicy ListTagsForResource TagResource UntagResource`,
		"DescribeLogGroups DescribeIndexPolicies DescribeResourcePolicies PutResourcePolicy CreateLogDelivery"},
	"AWS::CloudWatch::Alarm": {"arn:aws:cloudwatch:" + regional + "alarm:stepwell-", "cloudwatch",
		"PutMetricAlarm DescribeAlarms DeleteAlarms ListTagsForResource TagResource UntagResource", ""},
	"AWS::CloudWatch::Dashboard": {"arn:aws:cloudwatch::" + realAccount + ":dashboard/stepwell-", "cloudwatch",
		"PutDashboard GetDashboard DeleteDashboards ListTagsForResource TagResource UntagResource", ""},
	"AWS::Lambda::Function": {functions, "lambda", `CreateFunction DeleteFunction UpdateFunctionCode UpdateFunctionConfiguration
		PutFunctionRecursionConfig TagResource UntagResource GetFunction GetFunctionCodeSigningConfig GetFunctionRecursionConfig
		GetFunctionScalingConfig GetRuntimeManagementConfig`, ""},
	"AWS::Lambda::Permission": {functions, "lambda", "AddPermission RemovePermission GetPolicy", ""},
	"AWS::Lambda::EventInvokeConfig": {functions, "lambda",
		"PutFunctionEventInvokeConfig GetFunctionEventInvokeConfig UpdateFunctionEventInvokeConfig DeleteFunctionEventInvokeConfig", ""},
	"AWS::Lambda::EventSourceMapping": {"arn:aws:lambda:" + regional + "event-source-mapping:", "lambda",
		"UpdateEventSourceMapping DeleteEventSourceMapping ListTags TagResource UntagResource", "CreateEventSourceMapping GetEventSourceMapping"},
	"AWS::Scheduler::Schedule": {"arn:aws:scheduler:" + regional + "schedule/default/stepwell-", "scheduler",
		"CreateSchedule GetSchedule UpdateSchedule DeleteSchedule", ""},
	"AWS::ApiGatewayV2::Api":   {apis, "apigateway", "GET POST PUT PATCH DELETE", ""},
	"AWS::ApiGatewayV2::Stage": {apis, "apigateway", "GET POST PATCH DELETE TagResource UntagResource", ""},
	"AWS::IAM::Role": {roles, "iam", `CreateRole DeleteRole GetRole UpdateAssumeRolePolicy TagRole UntagRole
		GetRolePolicy PutRolePolicy DeleteRolePolicy ListRolePolicies ListAttachedRolePolicies`, ""},
	"AWS::IAM::RolePolicy": {roles, "iam", "GetRolePolicy PutRolePolicy DeleteRolePolicy", ""},
}

const (
	functions = "arn:aws:lambda:" + regional + "function:stepwell-"
	apis      = "arn:aws:apigateway:" + region + "::/apis/"
	roles     = "arn:aws:iam::" + realAccount + ":role/stepwell-"
)

// needs is what the handlers of a template's resources ask of whoever deploys it.
func needs(t *testing.T, tpl *template) (calls []Call) {
	t.Helper()
	for _, r := range tpl.Resources {
		kind, ok := kinds[r.Type]
		if !ok {
			t.Errorf("add the handler permissions in the schema of %s to kinds", r.Type)
		}
		for resource, actions := range map[string]string{kind.arn + "name": kind.actions, "*": kind.unscoped} {
			for action := range strings.FieldsSeq(actions) {
				calls = append(calls, Call{Needs: []Permission{{kind.service + ":" + action, resource}}})
			}
		}
	}
	return calls
}

func TestDeployersMayDoWhatTheHandlersDo(t *testing.T) {
	awsmodeltest.Require(t)
	tpl := deployed(t, translate(t, "template.yaml"), map[string]string{"ExistingTable": "stepwell-name", "ExistingBucket": "stepwell-name", "ExistingKey": "/key"})
	text, err := os.ReadFile(filepath.Join(root(t), "infra", "deploy-policy.json"))
	check(t, err)
	var deployer struct{ Statement policy }
	check(t, jsonx.Unmarshal(text, &deployer))
	for _, problem := range unknownActions(t, text) {
		t.Errorf("deploy-policy.json: %s", problem)
	}
	dashboard := readSource(t, "infra/dashboard.yaml").resolve(t, nil)
	for _, need := range deployer.Statement.denied(append(needs(t, tpl), needs(t, dashboard)...)) {
		t.Errorf("deploy-policy.json lacks %v", need)
	}
	// An update must not replace the storage.
	withheld := []string{"dynamodb:CreateTable", "dynamodb:DeleteTable", "s3:CreateBucket", "s3:DeleteBucket"}
	var lacking []string
	for _, need := range tpl.rolePolicy(t, "UpdateRole").denied(needs(t, tpl)) {
		lacking = append(lacking, need.Action)
	}
	if slices.Sort(lacking); !slices.Equal(lacking, withheld) {
		t.Errorf("UpdateRole lacks %v, want only %v", lacking, withheld)
	}
}
