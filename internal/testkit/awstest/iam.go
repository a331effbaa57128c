package awstest

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Call is one request that a function made to AWS.
type Call struct {
	// Operation is the API's name for it, such as "TransactWriteItems" or "GetObject".
	Operation string
	// Needs is what IAM must allow for it.
	Needs []Permission
}

// Permission is an IAM action on a resource's ARN.
type Permission struct{ Action, Resource string }

// Calls returns the requests that the named function has made so far, in order.
func (s *Stack) Calls(name string) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls[name])
}

func (s *Stack) record(name string, call Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[name] = append(s.calls[name], call)
}

func tableARN(name string) string {
	return fmt.Sprintf("arn:aws:dynamodb:%s:%s:table/%s", region, account, name)
}

func queueARN(url string) string {
	return fmt.Sprintf("arn:aws:sqs:%s:%s:%s", region, account, path.Base(url))
}

func s3ARN(bucketAndKey string) string { return "arn:aws:s3:::" + bucketAndKey }

// classify says what a request needs. One that it does not know needs an action that no
// policy has, so a new kind of call fails a test until it is described here.
func classify(r *http.Request, body []byte) Call {
	service, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	var in requestBody
	switch {
	case strings.Contains(r.Header.Get("Authorization")+r.URL.Query().Get("X-Amz-Credential"), "/s3/aws4_request"):
		return classifyS3(r)
	case jsonx.Unmarshal(body, &in) != nil:
		return unknown(r)
	case service == "DynamoDB_20120810":
		return Call{operation, in.dynamoNeeds(operation)}
	case service == "AmazonSQS":
		return Call{operation, []Permission{{"sqs:" + strings.TrimSuffix(operation, "Batch"), queueARN(in.QueueURL)}}}
	case service == "AmazonSSM" && !in.Overwrite:
		return Call{operation, []Permission{{"ssm:" + operation, fmt.Sprintf("arn:aws:ssm:%s:%s:parameter%s", region, account, in.Name)}}}
	}
	return unknown(r)
}

func unknown(r *http.Request) Call {
	return Call{"Unknown", []Permission{{"unknown:" + r.Method, r.URL.RequestURI()}}}
}

// requestBody holds the fields by which DynamoDB, SQS and SSM requests name their resources.
type requestBody struct {
	TableName, IndexName string
	RequestItems         map[string]jsonx.Raw
	TransactItems        []map[string]struct{ TableName string }
	QueueURL             string `json:"QueueUrl"`
	Name                 string
	Overwrite            bool
}

func (in requestBody) dynamoNeeds(operation string) (needs []Permission) {
	need := func(action, table string) { needs = append(needs, Permission{"dynamodb:" + action, tableARN(table)}) }
	switch {
	case len(in.TransactItems) > 0:
		for _, item := range in.TransactItems {
			for kind, part := range item {
				need(kind+"Item", part.TableName)
			}
		}
	case len(in.RequestItems) > 0:
		for table := range in.RequestItems {
			need(operation, table)
		}
	case in.IndexName != "":
		need(operation, in.TableName+"/index/"+in.IndexName)
	default:
		need(operation, in.TableName)
	}
	return needs
}

var objectOperations = map[string]struct{ name, action string }{
	http.MethodGet:    {"GetObject", "s3:GetObject"},
	http.MethodHead:   {"HeadObject", "s3:GetObject"},
	http.MethodPut:    {"PutObject", "s3:PutObject"},
	http.MethodDelete: {"DeleteObject", "s3:DeleteObject"},
}

func classifyS3(r *http.Request) Call {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	list := Permission{"s3:ListBucket", s3ARN(bucket)}
	query := r.URL.Query()
	if key == "" && query.Has("list-type") {
		return Call{"ListObjectsV2", []Permission{list}}
	}
	// A presigned link, which acts as its signer, has its signature and its reply's headers in the query.
	maps.DeleteFunc(query, func(name string, _ []string) bool {
		return name == "x-id" || strings.HasPrefix(name, "X-Amz-") || strings.HasPrefix(name, "response-")
	})
	op, ok := objectOperations[r.Method]
	if !ok || key == "" || len(query) > 0 || r.Header.Get("X-Amz-Copy-Source") != "" {
		return unknown(r)
	}
	call := Call{op.name, []Permission{{op.action, s3ARN(bucket + "/" + key)}}}
	if op.action == "s3:GetObject" {
		// Without it, S3 answers 403 for a missing key where the emulators answer 404.
		call.Needs = append(call.Needs, list)
	}
	return call
}

type statement struct {
	Effect           string
	Action, Resource []string
	Condition        jsonx.Raw `json:",omitzero"`
}

// policy is the statements of a role's inline policies.
type policy []statement

func (tpl *template) policy(t testing.TB, function string) policy {
	t.Helper()
	return tpl.rolePolicy(t, strings.TrimSuffix(tpl.function(t, function).Role, ".Arn"))
}

// rolePolicy includes the policies that stand apart from the role, whatever their conditions.
func (tpl *template) rolePolicy(t testing.TB, id string) (p policy) {
	t.Helper()
	type inline struct {
		RoleName       string
		PolicyDocument struct{ Statement policy }
	}
	var role struct{ Policies []inline }
	tpl.properties(t, id, &role)
	for name, r := range tpl.Resources {
		if r.Type == "AWS::IAM::RolePolicy" {
			var apart inline
			if tpl.properties(t, name, &apart); apart.RoleName == id {
				role.Policies = append(role.Policies, apart)
			}
		}
	}
	for _, each := range role.Policies {
		p = append(p, each.PolicyDocument.Statement...)
	}
	return p
}

// ifOverwriting holds for no call that classify knows.
const ifOverwriting = `{"StringEquals":{"ssm:Overwrite":"true"}}`

// allows does not evaluate other conditions, so it errs toward denial: a conditional Allow grants
// nothing, and a conditional Deny always applies.
func (p policy) allows(need Permission) (allowed bool) {
	for _, s := range p {
		if string(s.Condition) == ifOverwriting || !matchesAny(s.Action, need.Action) || !matchesAny(s.Resource, need.Resource) {
			continue
		}
		if s.Effect != "Allow" {
			return false
		}
		allowed = allowed || s.Condition == nil
	}
	return allowed
}

// denied lists, once each, what the calls need and the policy lacks.
func (p policy) denied(calls []Call) (missing []Permission) {
	seen := map[Permission]bool{}
	for _, call := range calls {
		for _, need := range call.Needs {
			if !seen[need] && !p.allows(need) {
				missing = append(missing, need)
			}
			seen[need] = true
		}
	}
	return missing
}

func matchesAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		expr := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern))
		return regexp.MustCompile("(?s)^" + expr + "$").MatchString(text)
	})
}
