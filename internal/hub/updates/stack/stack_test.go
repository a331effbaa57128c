package stack_test

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/hub/updates/stack"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/blob/disk"
	"github.com/stepwell/stepwell/internal/storage/blob/s3"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/dynamo"
	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/testkit/awstest"
	"github.com/stepwell/stepwell/internal/testkit/updatestest"
)

var key = fmt.Sprintf("updates/%x.template", sha256.Sum256([]byte(updatestest.Template)))

type world struct {
	*testing.T
	hub       *testkit.Hub
	publisher *updatestest.Publisher
	aws       *updatestest.CloudFormation
	updater   *stack.Updater
}

func newWorld(t *testing.T, opts ...testkit.Option) *world {
	w := &world{T: t, aws: updatestest.NewCloudFormation(t)}
	w.hub = testkit.New(t, opts...)
	w.publisher = updatestest.Enable(t, w.hub.Updates)
	w.updater = &stack.Updater{
		Settings: w.hub.Updates.Settings, Version: updatestest.Running,
		DB: w.hub.Backends.DB, Bucket: disk.New(t.TempDir()), Clock: w.hub.Clock.Now, Client: w.aws.Client(),
	}
	return w
}

func (w *world) request() (id string) {
	w.Helper()
	reply := w.hub.Do(w, "apply_update", nil)
	if !reply.Get("started").Bool() {
		w.Fatal(reply.Raw)
	}
	return reply.Get("id").Str
}

func (w *world) expect(status, message string) {
	w.Helper()
	last := w.hub.Do(w, "get_update_status", nil).Get("lastOutcome")
	if last.Get("status").Str != status || !strings.Contains(last.Get("message").Str, message) {
		w.Fatalf("got %s, want %s and %q", last.Raw, status, message)
	}
}

// tick advances a minute later, and checks the outcome so far.
func (w *world) tick(status, message string) {
	w.Helper()
	w.hub.Clock.Advance(time.Minute)
	if err := w.updater.Advance(w.Context()); err != nil {
		w.Log(err)
	}
	w.expect(status, message)
}

func (w *world) counts(updates, alerts int) {
	w.Helper()
	raised := w.hub.Do(w, "list_alerts", nil).Get(`alerts.#(kind=="update")#`).Array()
	if len(w.aws.Updates()) != updates || len(raised) != alerts {
		w.Errorf("got %d updates and the alerts %v, want %d and %d", len(w.aws.Updates()), raised, updates, alerts)
	}
}

func TestAnUpdate(t *testing.T) {
	w := newWorld(t)
	w.tick("", "")
	id := w.request()
	w.aws.Set("UPDATE_IN_PROGRESS", "")
	w.tick("requested", "waiting")
	w.aws.Set("UPDATE_COMPLETE", "")
	w.tick("updating", "")
	w.tick("updating", "")
	w.aws.Set("UPDATE_COMPLETE", "")
	w.tick("succeeded", "")
	w.counts(1, 0)

	want := url.Values{
		"Action": {"UpdateStack"}, "Version": {"2010-05-15"}, "StackName": {updatestest.StackID}, "RoleARN": {updatestest.RoleARN},
		"TemplateURL": {updatestest.BucketURL + "/" + key}, "ClientRequestToken": {"update-" + strings.TrimPrefix(id, "update_")},
		"Parameters.member.1.ParameterKey": {"Kept"}, "Parameters.member.1.UsePreviousValue": {"true"},
		"Capabilities.member.1": {"CAPABILITY_IAM"}, "Capabilities.member.2": {"CAPABILITY_NAMED_IAM"}, "Capabilities.member.3": {"CAPABILITY_AUTO_EXPAND"},
	}
	if got := w.aws.Updates()[0]; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
	if kept, err := blob.Read(t.Context(), w.updater.Bucket, key); string(kept) != updatestest.Template {
		t.Errorf("the bucket holds %q, %v", kept, err)
	}
}

func TestARollbackAlertsOnceAndMayBeTriedAgain(t *testing.T) {
	w := newWorld(t)
	w.request()
	w.tick("updating", "")
	w.aws.Set("UPDATE_ROLLBACK_IN_PROGRESS", "Topic failed")
	w.tick("updating", "Topic failed")
	w.aws.Set("UPDATE_ROLLBACK_COMPLETE", "")
	w.tick("failed", "Topic failed")
	w.tick("failed", "UPDATE_ROLLBACK_COMPLETE")
	w.request()
	w.tick("updating", "")
	w.counts(2, 1)
}

func TestALostAnswerStartsNoSecondUpdate(t *testing.T) {
	w := newWorld(t)
	w.request()
	w.aws.LoseAnswer()
	w.tick("requested", "lost")
	w.aws.Set("UPDATE_ROLLBACK_COMPLETE", "")
	w.tick("updating", "")
	w.tick("failed", "UPDATE_ROLLBACK_COMPLETE")
	w.counts(1, 1)
}

func TestWhatIsNeverApplied(t *testing.T) {
	for message, spoil := range map[string]func(*world){
		"SHA-256":          func(w *world) { w.request(); w.publisher.Template.Store(new("Resources: {}")) },
		"manifest changed": func(w *world) { w.request(); w.publisher.Publish("1.10.0", "Resources: {}") },
		"parameter New":    func(w *world) { w.publisher.Publish("2.0.0", `{"Parameters":{"New":{"Type":"String"}}}`); w.request() },
		"cannot be read":   func(w *world) { w.publisher.Publish("2.0.0", "["); w.request() },
		"which is newer":   func(w *world) { w.request(); w.updater.Version = "3.0.0" },
		"can not be updated": func(w *world) {
			w.request()
			w.aws.Set("UPDATE_ROLLBACK_FAILED", "")
		},
		"within an hour": func(w *world) {
			w.request()
			w.publisher.Template.Store(nil)
			w.tick("requested", "503")
			w.hub.Clock.Advance(time.Hour)
		},
	} {
		t.Run(message, func(t *testing.T) {
			w := newWorld(t)
			spoil(w)
			w.tick("failed", message)
			w.counts(0, 1)
		})
	}
}

// The function's calls to the table and the bucket are checked against its role; those to CloudFormation are not.
func TestTheSchedulerFunction(t *testing.T) {
	deployed := awstest.Start(t)
	w := newWorld(t, testkit.WithBackend(func(store.Backend) store.Backend { return dynamo.New(deployed.Config, deployed.Table) }))
	invoke := func(f *awstest.Function) {
		if _, err := f.Invoke(struct{}{}); err != nil {
			t.Fatal(err)
		}
	}
	w.request()
	endpoint := "AWS_ENDPOINT_URL_CLOUDFORMATION=" + w.aws.URL
	invoke(deployed.Function(t, "scheduler", endpoint))
	w.expect("requested", "")

	enabled := deployed.Function(t, "scheduler", endpoint, "STEPWELL_UPDATE_URL="+string(w.publisher.Source),
		"STEPWELL_UPDATE_STACK="+updatestest.StackID, "STEPWELL_UPDATE_ROLE="+updatestest.RoleARN)
	invoke(enabled)
	w.expect("updating", "")
	w.aws.Set("UPDATE_COMPLETE", "")
	invoke(enabled)
	w.expect("succeeded", "")
	if kept, err := blob.Read(t.Context(), s3.New(deployed.Config, deployed.Bucket), key); string(kept) != updatestest.Template {
		t.Errorf("the bucket holds %q, %v", kept, err)
	}
}
