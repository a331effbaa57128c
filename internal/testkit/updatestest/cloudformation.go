package updatestest

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/stepwell/stepwell/internal/testkit/awsmodeltest"
)

// CloudFormation speaks the Query protocol for one stack, StackID, whose parameters are Kept and Dropped.
type CloudFormation struct {
	URL string

	mu             sync.Mutex
	status, reason string
	loseAnswer     bool
	accepted       []url.Values
}

// NewCloudFormation starts with a stack at rest.
func NewCloudFormation(t testing.TB) *CloudFormation {
	c := &CloudFormation{status: "CREATE_COMPLETE"}
	server := httptest.NewServer(awsmodeltest.Guard(t, http.HandlerFunc(c.serve)))
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// Client returns a client that never retries.
func (c *CloudFormation) Client() *cloudformation.Client {
	return cloudformation.New(cloudformation.Options{
		Region: "us-east-1", BaseEndpoint: &c.URL, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	})
}

// Set changes the stack's status.
func (c *CloudFormation) Set(status, reason string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status, c.reason = status, reason
}

// LoseAnswer makes the next update start, but answer 500.
func (c *CloudFormation) LoseAnswer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loseAnswer = true
}

// Updates returns the UpdateStack requests that started an update.
func (c *CloudFormation) Updates() []url.Values {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.accepted)
}

var validToken = regexp.MustCompile(`^[a-zA-Z0-9][-a-zA-Z0-9]{0,127}$`)

func (c *CloudFormation) serve(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w.Header().Set("Content-Type", "text/xml")
	action, token := r.PostFormValue("Action"), r.PostFormValue("ClientRequestToken")
	fail := func(status int, code, message string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `<ErrorResponse><Error><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>`, code, message)
	}
	switch {
	case r.PostFormValue("StackName") != StackID:
		fail(http.StatusBadRequest, "ValidationError", "Stack does not exist")
	case action == "DescribeStacks":
		fmt.Fprintf(w, `<DescribeStacksResponse><DescribeStacksResult><Stacks><member>
			<StackStatus>%s</StackStatus><StackStatusReason>%s</StackStatusReason><Parameters>
			<member><ParameterKey>Kept</ParameterKey><ParameterValue>****</ParameterValue></member>
			<member><ParameterKey>Dropped</ParameterKey><ParameterValue>1</ParameterValue></member>
			</Parameters></member></Stacks></DescribeStacksResult></DescribeStacksResponse>`, c.status, html.EscapeString(c.reason))
	case action != "UpdateStack" || !validToken.MatchString(token):
		fail(http.StatusBadRequest, "ValidationError", "Bad action or token")
	case slices.ContainsFunc(c.accepted, func(v url.Values) bool { return v.Get("ClientRequestToken") == token }):
		fail(http.StatusBadRequest, "TokenAlreadyExistsException", "The token already exists")
	case !strings.HasSuffix(c.status, "_COMPLETE"):
		fail(http.StatusBadRequest, "ValidationError", "Stack is in "+c.status+" state and can not be updated.")
	default:
		c.accepted, c.status, c.reason = append(c.accepted, r.PostForm), "UPDATE_IN_PROGRESS", "User Initiated"
		if c.loseAnswer {
			c.loseAnswer = false
			fail(http.StatusInternalServerError, "InternalFailure", "The answer was lost")
			return
		}
		fmt.Fprintf(w, `<UpdateStackResponse><UpdateStackResult><StackId>%s</StackId></UpdateStackResult></UpdateStackResponse>`, StackID)
	}
}
