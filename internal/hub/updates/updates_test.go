package updates_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/hub/updates"
	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/testkit/updatestest"
)

func TestOffUnlessEnabled(t *testing.T) {
	hub := testkit.New(t, testkit.Live())
	hub.Do(t, "get_update_status", nil).Want("status~disabled", "enabled~false", "applyEnabled~false")
	hub.Do(t, "apply_update", nil).Want("status~503", "@this~replace the stepwell binary")

	publisher := updatestest.NewPublisher(t)
	hub = testkit.New(t, testkit.Live(), testkit.WithSettings("STEPWELL_UPDATE_URL="+string(publisher.Source)))
	hub.Updates.OnAWS, hub.Updates.Version = true, "(devel)"
	hub.Do(t, "apply_update", nil).Want("status~503", "@this~AllowUpdates=true")
	if n := publisher.Requests.Load(); n != 0 {
		t.Errorf("the publisher got %d requests", n)
	}
	hub.Do(t, "get_update_status", nil).Want("status~unknown_version", "latest~1.10.0", "updateAvailable~false")
}

func TestTheManifestIsRemembered(t *testing.T) {
	clock := testkit.NewClock()
	hub := testkit.New(t, testkit.Live(), testkit.WithClock(clock))
	publisher := updatestest.Enable(t, hub.Updates)
	after := func(d time.Duration) testkit.Reply {
		clock.Advance(d)
		return hub.Do(t, "get_update_status", nil)
	}
	after(0).Want("status~update_available", "updateAvailable~true", "notes~Notes on 1.10.0")
	publisher.Manifest.Store(nil)
	after(59 * time.Minute).Want("status~update_available")
	after(time.Minute).Want("status~check_failed", "message~503")
	publisher.Publish("v1.9.0", updatestest.Template)
	after(time.Second).Want("status~check_failed")
	after(time.Minute).Want("status~up_to_date")
}

func TestBadManifests(t *testing.T) {
	publisher := updatestest.NewPublisher(t)
	for body, want := range map[string]string{
		`<html>`:                    "JSON object",
		strings.Repeat(" ", 65<<10): "over 65536 bytes",
		`{"version":"2.0"}`:         "semantic version",
		`{"version":"2.0.0","templateUrl":"http://releases.invalid/t"}`:                        "must be an https URL",
		`{"version":"2.0.0","templateUrl":"https://releases.invalid/t","templateSha256":"ab"}`: "64 hex digits",
	} {
		publisher.Manifest.Store(&body)
		if _, err := publisher.Source.Manifest(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", body, err, want)
		}
	}
}

func TestARedirectIsCheckedToo(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.Redirect(w, r, "http://user:secret@"+r.Host, http.StatusFound)
	}))
	defer server.Close()
	_, err := updates.Source(server.URL).Manifest(t.Context())
	if err == nil || requests.Load() != 1 || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestTheSettingIsHTTPSOrLoopback(t *testing.T) {
	for address, ok := range map[string]bool{
		"https://releases.invalid/m?channel=stable": true, "http://[::1]:1/m": true, "http://localhost/m": true,
		"http://releases.invalid/m": false, "http://localhost.invalid/m": false, "https://a:b@releases.invalid": false, "m.json": false,
	} {
		env := map[string]string{"STEPWELL_UPDATE_URL": address}
		if _, err := app.ReadSettings(func(name string) string { return env[name] }); (err == nil) != ok {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestOnlyANewerExpectedReleaseIsRequestedAndOnlyOnce(t *testing.T) {
	hub := testkit.New(t, testkit.Live())
	publisher := updatestest.Enable(t, hub.Updates)
	for _, version := range []string{"1.8.9", "1.9.0-rc.1", "v1.9.0", "1.9.0+again"} {
		publisher.Publish(version, updatestest.Template)
		hub.Do(t, "apply_update", nil).Want("status~409", "@this~not newer")
	}
	publisher.Publish("2.0.0", updatestest.Template)
	hub.Do(t, "apply_update", `{"tag":"1.10.0"}`).Want("status~409", "@this~is 2.0.0")

	var calls sync.WaitGroup
	for i := range 8 {
		calls.Go(func() {
			if _, err := hub.Try(t, "apply_update", `{"tag":"v2.0.0","idempotencyKey":"k%d"}`, i%4); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
	if log := hub.Do(t, "get_audit_log", nil).Raw; strings.Count(log, "update.requested") != 1 {
		t.Errorf("want one request in %s", log)
	}
	hub.Do(t, "get_update_status", nil).Want("lastOutcome.status~requested", "lastOutcome.target~2.0.0")
}
