package awstest

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const probe = "internal/testkit/awstest/testdata/probe"

func post(t *testing.T, url, body string) (http.Header, events.APIGatewayV2HTTPRequest) {
	t.Helper()
	response, err := http.Post(url, "application/json", strings.NewReader(body))
	check(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	check(t, err)
	if response.StatusCode != http.StatusAccepted {
		t.Fatalf("got %s: %s", response.Status, reply)
	}
	var event events.APIGatewayV2HTTPRequest
	check(t, jsonx.Unmarshal(reply, &event))
	return response.Header, event
}

func TestGateway(t *testing.T) {
	t.Setenv("DEVELOPERS_OWN", "1")
	s := Start(t)
	api := s.function(t, "api", probe, []string{"EXTRA=1"})
	warm, cold := api.Gateway(t, false), api.Gateway(t, true)

	first, event := post(t, warm+"/mcp?toolsets=a%2Cb", `{"a":1}`)
	if event.RawPath != "/mcp" || event.RawQueryString != "toolsets=a%2Cb" || event.Body != `{"a":1}` ||
		event.Headers["content-type"] != "application/json" || event.RequestContext.HTTP.Method != http.MethodPost {
		t.Errorf("event: %+v", event)
	}
	env := first.Get("Env")
	for _, want := range []string{"STEPWELL_TABLE=" + s.Table, "STEPWELL_TOKEN_SHA256=", "STEPWELL_ALLOWED_ORIGINS=", "EXTRA=1", "AWS_ENDPOINT_URL=http://127.0.0.1:"} {
		if !strings.Contains(env, want) {
			t.Errorf("the environment lacks %s", want)
		}
	}
	if strings.Contains(env, "DEVELOPERS_OWN") {
		t.Error("the function inherited the test's environment")
	}

	second, event := post(t, warm, "\xff")
	if !event.IsBase64Encoded || event.Body != "/w==" {
		t.Errorf("a binary body arrived as %q", event.Body)
	}
	third, _ := post(t, cold, "{}")
	if a, b, c := first.Get("Pid"), second.Get("Pid"), third.Get("Pid"); a != b || b == c {
		t.Errorf("pids %s, %s, %s: want the same twice, then another", a, b, c)
	}
}

func TestATickReachesTheWorkerThroughTheQueue(t *testing.T) {
	s := Start(t)
	s.Pump(t, s.function(t, "worker", probe, nil))
	scheduler := s.function(t, "scheduler", probe, nil)
	check(t, scheduler.Tick())

	stored := s3.NewObjectExistsWaiter(s3.NewFromConfig(s.Config), func(o *s3.ObjectExistsWaiterOptions) {
		o.MinDelay, o.MaxDelay = 10*time.Millisecond, 50*time.Millisecond
	})
	check(t, stored.Wait(t.Context(), &s3.HeadObjectInput{Bucket: &s.Bucket, Key: aws.String("items/tick")}, time.Minute))
	for name, want := range map[string]string{"scheduler": "SendMessage", "worker": "PutObject"} {
		if calls := s.Calls(name); len(calls) != 1 || calls[0].Operation != want {
			t.Errorf("%s made %v, want one %s", name, calls, want)
		}
	}
	scheduler.Restart()
	if !strings.Contains(scheduler.Logs(), "tick\n") {
		t.Errorf("logs: %s", scheduler.Logs())
	}
}

func TestInvokeReturnsTheFunctionsError(t *testing.T) {
	_, err := Start(t).function(t, "api", probe, nil).Invoke(struct{}{})
	if err == nil || !strings.Contains(err.Error(), "unknown event") {
		t.Errorf("got %v", err)
	}
}

// failures collects what would have failed a test.
type failures struct {
	testing.TB
	messages []string
}

func (f *failures) Errorf(format string, args ...any) {
	f.messages = append(f.messages, fmt.Sprintf(format, args...))
}

func TestACallOutsideThePolicyFailsTheTest(t *testing.T) {
	var seen failures
	t.Run("worker", func(t *testing.T) {
		seen.TB = t
		_, err := Start(t).function(&seen, "worker", probe, nil).Invoke(events.SQSEvent{Records: []events.SQSMessage{{Body: "files/x"}}})
		check(t, err)
	})
	if len(seen.messages) != 1 || !strings.Contains(seen.messages[0], "s3:PutObject") {
		t.Errorf("failures: %q", seen.messages)
	}
}
