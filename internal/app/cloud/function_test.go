package cloud

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
)

func TestFunctionsRefuseToStart(t *testing.T) {
	digest := strings.Repeat("a", 64)
	for want, env := range map[string]map[string]string{
		"dev mode":                  {"REALM_DEV": "1", "STEPWELL_TOKEN_SHA256": digest},
		"set STEPWELL_TOKEN_SHA256": {},
		"set STEPWELL_TABLE":        {"STEPWELL_TOKEN_SHA256": digest},
	} {
		if _, err := function(func(name string) string { return env[name] }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFormatIsCheckedOnUseUntilItPasses(t *testing.T) {
	db := storetest.Open(t)
	outage := errors.New("outage")
	meter := storetest.NewMeter(&storetest.Faulty{Backend: db.Backend, Before: func([]store.Write) error { return outage }})
	lazy := checkOnFirstUse(store.New(meter, db.Blobs))
	if used := meter.Take(); used != (storetest.Usage{}) {
		t.Errorf("before any use: %+v", used)
	}
	get := func() error {
		_, err := lazy.Begin().Get(t.Context(), store.Key{PK: "a", SK: "b"})
		return err
	}
	if err := get(); !errors.Is(err, outage) {
		t.Errorf("during the outage: %v", err)
	}
	outage = nil
	if err := get(); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("after the outage: %v", err)
	}
	meter.Take()
	if err, used := get(), meter.Take(); used.Gets != 1 {
		t.Errorf("once the check has passed: %v, %+v", err, used)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	db := storetest.Open(t)
	tx := db.Begin()
	tx.Create(store.Item{Key: store.Key{PK: "meta", SK: "format"}, Data: []byte(`{"version":999}`)})
	if err := tx.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	tx = checkOnFirstUse(db).Begin()
	tx.Create(store.Item{Key: store.Key{PK: "a", SK: "b"}})
	if err := tx.Commit(t.Context()); err == nil || !strings.Contains(err.Error(), "upgrade Stepwell") {
		t.Errorf("got %v", err)
	}
}

func TestAPIFunctionLinksNeitherEffectsNorSQLite(t *testing.T) {
	linked, err := exec.Command("go", "list", "-deps", "../../../functions/api").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, banned := range []string{"/internal/work/perform\n", "/internal/work/worker\n", "modernc.org/sqlite\n"} {
		if strings.Contains(string(linked), banned) {
			t.Errorf("it links %s", banned)
		}
	}
}
