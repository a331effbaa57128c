package secrets_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stepwell/stepwell/internal/access/secrets"
	"github.com/stepwell/stepwell/internal/access/secrets/keyfile"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
	"github.com/stepwell/stepwell/internal/testkit"
)

func set(t *testing.T, hub *testkit.Hub, key, value string) testkit.Reply {
	t.Helper()
	return hub.Do(t, "set_secret", map[string]string{"key": key, "value": value})
}

func TestSetListAndDelete(t *testing.T) {
	hub := testkit.New(t)
	first := hub.Do(t, "set_secret", `{"key":"A","value":"first-value","description":"was first-value"}`)
	second := set(t, hub, "A", "tiniest")
	if !first.Get("created").Bool() || second.Get("created").Bool() {
		t.Errorf("%s\n%s", first.Raw, second.Raw)
	}
	if got := hub.Do(t, "list_secrets", nil); got.Get("secrets.0.description").Str != "was "+secrets.Redacted || strings.Contains(got.Raw, "tiniest") {
		t.Errorf("list_secrets: %s", got.Raw)
	}
	if value, _, err := hub.Secrets.Value(t.Context(), hub.Backends.DB.Begin(), "A"); value != "tiniest" {
		t.Errorf("got %q, %v", value, err)
	}
	if got := hub.Do(t, "set_secret", `{"key":"B","value":"another","description":"was tiniest"}`); got.Get("secret.description").Str != "was "+secrets.Redacted {
		t.Errorf("another secret's value in a description: %s", got.Raw)
	}
	for _, want := range []int64{0, 404} {
		if got := hub.Do(t, "delete_secret", `{"key":"A"}`); got.Get("status").Int() != want {
			t.Errorf("delete_secret: %s", got.Raw)
		}
	}
}

func TestLimits(t *testing.T) {
	hub := testkit.New(t)
	want := func(key, value string, status int64) {
		t.Helper()
		if got := set(t, hub, key, value); got.Get("status").Int() != status {
			t.Errorf("%q: %s", key, got.Raw)
		}
	}
	for _, key := range []string{"1A", "A-B", strings.Repeat("A", 129)} {
		want(key, "a value", 400)
	}
	want("DOOR_CODE", "4h8w  \n", 400)
	want("A", strings.Repeat("é", 32769), 413)
	want("A", strings.Repeat("é", 32768), 0)
	want("A", "shorter", 0)
	for i := range 199 {
		want(fmt.Sprint("S", i), "a value", 0)
	}
	want("MORE", "a value", 409)
	want("A", "replaced", 0)
	hub.Do(t, "delete_secret", `{"key":"A"}`)
	want("MORE", "a value", 0)
}

func TestALeaseEndsBeforeAnotherProcessAnswersSetSecret(t *testing.T) {
	writer, clock := testkit.New(t), testkit.NewClock()
	meter := storetest.NewMeter(writer.Backends.DB.Backend)
	db := store.New(meter, writer.Backends.DB.Blobs)
	reader := secrets.New(db, writer.Backends.Keys)
	reader.Lease, reader.Clock = secrets.CloudLease, clock.Now
	writer.Secrets.Lease, writer.Secrets.Sleep = secrets.CloudLease, func(d time.Duration) { clock.Advance(d) }
	for i := range 3 {
		value := fmt.Sprint("value-", i)
		set(t, writer, "A", value)
		if r, err := reader.Recent(t.Context(), db.Begin()); r.Text(value) != secrets.Redacted {
			t.Fatalf("%s is not redacted: %v", value, err)
		}
	}
	meter.Take()
	_, _ = reader.Redactor(t.Context(), db.Begin())
	_, _ = reader.Recent(t.Context(), db.Begin())
	if used := meter.Take(); used.Gets != 1 || used.Queries != 0 {
		t.Errorf("when warm: %+v", used)
	}
}

func TestRacingProcessesAgreeOnOneKey(t *testing.T) {
	db, path := storetest.Open(t), filepath.Join(t.TempDir(), "key")
	keys := make([][]byte, 16)
	var group sync.WaitGroup
	for i := range keys {
		group.Go(func() { keys[i], _ = secrets.New(db, keyfile.File(path)).Key(t.Context(), "links") })
	}
	group.Wait()
	other, err := secrets.New(db, keyfile.File(path)).Key(t.Context(), "other")
	testkit.Must(t, err)
	for _, key := range keys {
		if len(key) != 32 || !bytes.Equal(key, keys[0]) || bytes.Equal(key, other) {
			t.Fatalf("keys: %x", keys)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestASealedValueIsBoundToItsLabel(t *testing.T) {
	s := testkit.New(t).Secrets
	sealed, err := s.Seal(t.Context(), "endpoint a", "value")
	testkit.Must(t, err)
	if value, err := s.Open(t.Context(), "endpoint a", sealed); value != "value" {
		t.Errorf("got %q, %v", value, err)
	}
	if _, err := s.Open(t.Context(), "endpoint b", sealed); err == nil {
		t.Error("it opened under another label")
	}
}

func TestRecoveryFromALostOrDifferentKey(t *testing.T) {
	home := t.TempDir()
	path := filepath.Join(home, "secrets.key")
	old := testkit.New(t, testkit.WithHome(home))
	set(t, old, "A", "value-a")
	set(t, old, "B", "value-b")
	wantError := func(want string) {
		t.Helper()
		_, err := secrets.New(old.Backends.DB, keyfile.File(path)).Redactor(t.Context(), old.Backends.DB.Begin())
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	testkit.Must(t, os.Remove(path))
	wantError("is missing")
	hub := testkit.New(t, testkit.WithHome(home))
	if _, err := hub.Secrets.Key(t.Context(), "links"); err == nil || set(t, hub, "A", "newish-a").Get("code").Str != secrets.CodeKeyUnusable {
		t.Error("the key was replaced while a secret needed it")
	}
	hub.Do(t, "delete_secret", `{"key":"B"}`)
	set(t, hub, "A", "newish-a")
	set(t, old, "B", "newish-b")
	wantError("<nil>")

	testkit.Must(t, os.WriteFile(path, bytes.Repeat([]byte("ab"), 32), 0o600))
	wantError("is not the one that encrypted the secret A")
	set(t, hub, "A", "newer-a")
	hub.Do(t, "delete_secret", `{"key":"B"}`)
	wantError("<nil>")
}

func TestAStoredValueTooShortToRedactIsNotGivenOut(t *testing.T) {
	type row struct {
		Key    string `json:"key"`
		Sealed []byte `json:"sealed"`
	}
	hub := testkit.New(t)
	set(t, hub, "PIN", "long enough")
	sealed, err := hub.Secrets.Seal(t.Context(), "the secret PIN", "4h8w")
	if err != nil {
		t.Fatal(err)
	}
	tx := hub.Backends.DB.Begin()
	rows := store.Collection[row]{Name: "secret-values", ID: func(r *row) string { return r.Key }}
	stored, err := rows.Get(t.Context(), tx, "PIN")
	if err != nil {
		t.Fatal(err)
	}
	stored.Sealed = sealed
	rows.Put(tx, stored)
	if err := tx.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	value, found, err := hub.Secrets.ForStep(t.Context(), hub.Backends.DB.Begin(), "PIN")
	if value != "" || found || err == nil || secrets.Outage(err) || !strings.Contains(err.Error(), "set_secret") {
		t.Errorf("got %q, %v, %v", value, found, err)
	}
	set(t, hub, "PIN", "a longer one")
	if value, _, err := hub.Secrets.ForStep(t.Context(), hub.Backends.DB.Begin(), "PIN"); value != "a longer one" {
		t.Errorf("after replacing it: %q, %v", value, err)
	}
}
