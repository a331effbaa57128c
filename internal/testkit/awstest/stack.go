// Package awstest stands in for the stack in tests, on loopback.
//
// Start makes a table, a bucket and a queue on an emulator. Stack.Function runs a built
// function against them under AWS's Lambda runtime emulator. The table's definition, each
// function's environment and each function's IAM policy are read from template.yaml, so a
// test fails when the code and the template disagree.
package awstest

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/sivchari/kumo"

	"github.com/stepwell/stepwell/internal/testkit/awsmodeltest"
)

// Token is the owner's token: its digest is the stack's TokenSha256 parameter.
const Token = "stepwell-test-owner-token-0123456789"

const (
	region  = "us-east-1"
	account = "000000000000"
	dummy   = "test"
)

// Stack is one test's table, bucket and queue.
type Stack struct {
	Config                            aws.Config
	Endpoint, Table, Bucket, QueueURL string
	// Atomic is false when the emulator takes one request at a time, so a race proves nothing.
	Atomic bool

	template *template
	handlers sync.Map // ARN → http.HandlerFunc
	mu       sync.Mutex
	calls    map[string][]Call
}

// emulator lives as long as the test binary: kumo's state is per process anyway.
var emulator = sync.OnceValues(func() (endpoint string, atomic bool) {
	if external := os.Getenv("STEPWELL_TEST_AWS_ENDPOINT"); external != "" {
		return httptest.NewServer(oneAtATime(forward(external, nil))).URL, false
	}
	return kumo.NewServer().URL, true
})

// Start makes uniquely named resources on in-process kumo, or on the emulator that
// STEPWELL_TEST_AWS_ENDPOINT names. overrides are the template's parameters, as NAME=VALUE.
// Every request to the stack is held to AWS's API models, where those are installed.
func Start(t testing.TB, overrides ...string) *Stack {
	t.Helper()
	name := "stepwell-" + strings.ToLower(rand.Text())
	s := &Stack{calls: map[string][]Call{}}
	s.Endpoint, s.Atomic = emulator()
	if awsmodeltest.Installed() {
		strict := httptest.NewServer(awsmodeltest.Guard(t, forward(s.Endpoint, nil)))
		t.Cleanup(strict.Close)
		s.Endpoint = strict.URL
	}
	s.Config = aws.Config{
		Region:       region,
		Credentials:  credentials.NewStaticCredentialsProvider(dummy, dummy, ""),
		BaseEndpoint: aws.String(s.Endpoint),
	}

	ctx := context.Background()
	queue, err := sqs.NewFromConfig(s.Config).CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name})
	check(t, err)
	s.QueueURL = *queue.QueueUrl

	values := map[string]string{
		"HandlerFunctionArns": functionARN(handlerPrefix + "*"),
		"TokenSha256":         fmt.Sprintf("%x", sha256.Sum256([]byte(Token))),
	}
	for _, override := range overrides {
		parameter, value, _ := strings.Cut(override, "=")
		values[parameter] = value
	}
	src := readSource(t, "template.yaml")
	check(t, src.admit(values))
	maps.Copy(values, map[string]string{
		"Table": name, "Bucket": name, "Queue": s.QueueURL, "Queue.Arn": queueARN(s.QueueURL),
		"AWS::Partition": "aws", "AWS::Region": region, "AWS::AccountId": account, "AWS::URLSuffix": "invalid",
	})
	s.template = src.resolve(t, values)
	s.Table, s.Bucket = s.template.Outputs["TableName"].Value, s.template.Outputs["BucketName"].Value
	if s.template.makes("Bucket") {
		_, err = s3.NewFromConfig(s.Config).CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &s.Bucket})
		check(t, err)
	}
	if s.template.makes("Table") {
		s.createTable(t, s.Table)
	}
	return s
}

func (s *Stack) createTable(t testing.TB, name string) {
	t.Helper()
	table := dynamodb.CreateTableInput{TableName: &name}
	s.template.properties(t, "Table", &table)
	_, err := dynamodb.NewFromConfig(s.Config).CreateTable(context.Background(), &table)
	check(t, err)
}

// RestoreTable does what a point-in-time restore does: it copies the table to a new name, which it returns.
func (s *Stack) RestoreTable(t testing.TB) string {
	t.Helper()
	name, client := s.Table+"-restored", dynamodb.NewFromConfig(s.Config)
	s.createTable(t, name)
	for pages := dynamodb.NewScanPaginator(client, &dynamodb.ScanInput{TableName: &s.Table}); pages.HasMorePages(); {
		page, err := pages.NextPage(t.Context())
		check(t, err)
		for _, item := range page.Items {
			_, err := client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &name, Item: item})
			check(t, err)
		}
	}
	return name
}

// Env is the environment that points a child process at the stack.
func (s *Stack) Env() []string {
	return append(sdkEnv(s.Endpoint),
		"STEPWELL_TABLE="+s.Table, "STEPWELL_BUCKET="+s.Bucket, "STEPWELL_QUEUE_URL="+s.QueueURL,
		"STEPWELL_KEY_PARAMETER="+s.template.Outputs["KeyParameter"].Value)
}

// sdkEnv keeps an AWS SDK away from real endpoints and from the developer's own profile.
func sdkEnv(endpoint string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint,
		"AWS_REGION=" + region,
		"AWS_ACCESS_KEY_ID=" + dummy,
		"AWS_SECRET_ACCESS_KEY=" + dummy,
		"AWS_SESSION_TOKEN=",
		"AWS_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}
