package backup_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/app"
	"github.com/stepwell/stepwell/internal/app/cloud"
	"github.com/stepwell/stepwell/internal/app/embedded"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/hub/backup"
	"github.com/stepwell/stepwell/internal/storage/blob"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/sqlite"
	"github.com/stepwell/stepwell/internal/testkit"
	"github.com/stepwell/stepwell/internal/testkit/awstest"
)

func local(t *testing.T, home string) app.Backends {
	t.Helper()
	b, err := embedded.Open(home, stamp.Now)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, b.Close()) })
	return b
}

func emulated(t *testing.T) app.Backends {
	t.Helper()
	stack := awstest.Start(t)
	for _, setting := range stack.Env() {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	b, err := cloud.Open(t.Context(), app.Settings{Table: stack.Table, Bucket: stack.Bucket, QueueURL: stack.QueueURL})
	testkit.Must(t, err)
	return b
}

func whole(t *testing.T, b app.Backends) *backup.Hub {
	t.Helper()
	h, err := backup.NewHub(b.DB, b.Keys)
	testkit.Must(t, err)
	return h
}

func save(t *testing.T, b app.Backends) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "hub.tar")
	_, err := whole(t, b).Save(t.Context(), path)
	testkit.Must(t, err)
	info, err := os.Stat(path)
	testkit.Must(t, err)
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the archive's mode is %v", info.Mode())
	}
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	return data
}

func restore(t *testing.T, b app.Backends, data []byte) error {
	t.Helper()
	a, err := backup.Check(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	return whole(t, b).Restore(t.Context(), a)
}

func restoreWithKey(t *testing.T, b app.Backends, data []byte, from app.Backends) error {
	t.Helper()
	path := filepath.Join(t.TempDir(), "hub.key")
	testkit.Must(t, whole(t, from).SaveKey(t.Context(), path))
	key, err := os.ReadFile(path)
	testkit.Must(t, err)
	a, err := backup.Check(bytes.NewReader(data), int64(len(data)))
	testkit.Must(t, err)
	testkit.Must(t, a.UseKey(key))
	return whole(t, b).Restore(t.Context(), a)
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("want an error with %q, got %v", want, err)
	}
}

// items leaves out the store's mark, and rounds expiries up as DynamoDB does.
func items(t *testing.T, b app.Backends) map[store.Key]store.Item {
	t.Helper()
	all := map[store.Key]store.Item{}
	testkit.Must(t, b.DB.Backend.(*sqlite.Store).Scan(t.Context(), func(item store.Item) error {
		item.ExpiresAt = (item.ExpiresAt + 999) / 1000
		all[item.Key] = item
		return nil
	}))
	delete(all, store.FormatKey())
	return all
}

func TestMoveToAWSAndBack(t *testing.T) {
	home, f := copyFixture(t)
	first, aws, last := local(t, home), emulated(t), local(t, t.TempDir())
	large := make([]byte, 17<<20) // S3 gets it in two parts.
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	blobs := map[string][]byte{"files/large": large, "files/empty": {}, "files/" + strings.Repeat("é ", 80) + "x": []byte("named")}
	for key, data := range blobs {
		testkit.Must(t, first.DB.Blobs.Put(t.Context(), key, data))
	}
	// A new stack's scheduler has been at work before anyone can restore.
	f.start(t, testkit.WithBackends(aws)).Tick(t)

	from := first
	for _, to := range []app.Backends{aws, last} {
		testkit.Must(t, restoreWithKey(t, to, save(t, from), from))
		f.check(t, f.start(t, testkit.WithBackends(to)))
		for key, want := range blobs {
			if got, err := blob.Read(t.Context(), to.DB.Blobs, key); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%s has %d bytes in %s: %v", key, len(got), to.Name, err)
			}
		}
		from = to
	}
	moved := items(t, last)
	for key, want := range items(t, first) {
		// Using a token records when.
		if got := moved[key]; !reflect.DeepEqual(got, want) && !strings.HasPrefix(key.PK, "token") {
			t.Errorf("%v became %v", want, got)
		}
	}
	f.finish(t, f.start(t, testkit.WithBackends(aws)))
	f.finish(t, f.start(t, testkit.WithBackends(last)))
}

// DynamoDB keeps copies of each token, so a full batch of them does not fit one commit.
func TestManyTokensMoveToAWSAndBack(t *testing.T) {
	first, aws, last := local(t, t.TempDir()), emulated(t), local(t, t.TempDir())
	tx := first.DB.Begin()
	for i := range store.MaxWrites {
		tx.Create(store.Item{Key: store.Key{PK: "tokens", SK: strings.Repeat("t", i+1)}, Data: []byte("{}")})
	}
	testkit.Must(t, tx.Commit(t.Context()))
	testkit.Must(t, restore(t, aws, save(t, first)))
	testkit.Must(t, restore(t, last, save(t, aws)))
	if got := items(t, last); !reflect.DeepEqual(got, items(t, first)) {
		t.Errorf("%d items came back, or not as they were", len(got))
	}
}

func TestRefusalsWriteNothing(t *testing.T) {
	home, _ := copyFixture(t)
	source := local(t, home)
	good, target := save(t, source), local(t, t.TempDir())
	for at := 0; at < len(good); at += 509 {
		flipped := bytes.Clone(good)
		flipped[at] ^= 1
		if restore(t, target, good[:at]) == nil || restore(t, target, flipped) == nil {
			t.Fatalf("damage at byte %d was not noticed", at)
		}
	}
	refused(t, restore(t, target, good[:len(good)-1]), "cut short or damaged")
	refused(t, restore(t, target, []byte("a note")), "not an archive")
	mark := func(format int) []byte { return fmt.Appendf(nil, `"stepwellFormat":%d`, format) }
	refused(t, restore(t, target, bytes.Replace(good, mark(1), mark(store.Format+1), 1)), "upgrade Stepwell")
	refused(t, restore(t, source, good), "not empty")
	_, err := target.Keys.Create(t.Context(), strings.Repeat("0", 64))
	testkit.Must(t, err)
	refused(t, restore(t, target, good), "another key")

	if _, err := os.Stat(filepath.Join(target.DataDir, "blobs")); err == nil || len(items(t, target)) > 0 {
		t.Error("a refused restore wrote something")
	}
	testkit.Must(t, target.DB.CheckFormat(t.Context()))
}

// hooked is SQLite with a hook before each commit, and one after each item of a scan.
type hooked struct {
	*sqlite.Store
	hook func() error
}

func (h hooked) Commit(ctx context.Context, writes []store.Write) error {
	if err := h.hook(); err != nil {
		return err
	}
	return h.Store.Commit(ctx, writes)
}

func (h hooked) Scan(ctx context.Context, visit func(store.Item) error) error {
	return h.Store.Scan(ctx, func(item store.Item) error { return errors.Join(visit(item), h.hook()) })
}

func withHook(b app.Backends, hook func() error) app.Backends {
	b.DB = store.New(hooked{b.DB.Backend.(*sqlite.Store), hook}, b.DB.Blobs)
	return b
}

func TestInterruptedRestoreGoesOn(t *testing.T) {
	home, _ := copyFixture(t)
	source := local(t, home)
	archive := save(t, source)
	testkit.Must(t, source.DB.Blobs.Put(t.Context(), "files/later", nil))
	other := save(t, source)
	for allowed := 1; ; allowed++ {
		target, commits := local(t, t.TempDir()), 0
		err := restore(t, withHook(target, func() error {
			if commits++; commits > allowed {
				return errors.New("interrupted")
			}
			return nil
		}), archive)
		if err == nil && allowed > 3 {
			return
		}
		refused(t, err, "interrupted")
		refused(t, target.DB.CheckFormat(t.Context()), "has not finished")
		refused(t, restore(t, target, other), "another archive")
		testkit.Must(t, restore(t, target, archive))
		testkit.Must(t, target.DB.CheckFormat(t.Context()))
		if !reflect.DeepEqual(items(t, target), items(t, source)) {
			t.Fatalf("the items differ after an interruption at commit %d", allowed)
		}
	}
}

func TestBackupIsASnapshotWhileAServerWrites(t *testing.T) {
	home, f := copyFixture(t)
	server, changed := f.start(t, testkit.WithHome(home)), false
	server.Do(t, "create_factory_item", `{"title":"This raises the format."}`).OK()
	archive := save(t, withHook(local(t, home), func() error {
		if !changed {
			changed = true
			f.finish(t, server)
			server.Do(t, "purge_run", `{"runId":%q}`, f.Ended).OK()
		}
		return nil
	}))
	target := local(t, t.TempDir())
	testkit.Must(t, restoreWithKey(t, target, archive, server.Backends))
	f.check(t, f.start(t, testkit.WithBackends(target)))
}

func TestTheArchiveAloneYieldsNoSecret(t *testing.T) {
	home, f := copyFixture(t)
	source, target := local(t, home), local(t, t.TempDir())
	key, _, err := source.Keys.Load(t.Context())
	testkit.Must(t, err)
	archive := save(t, source)
	if bytes.Contains(archive, []byte(strings.TrimSpace(key))) {
		t.Error("the archive holds the key")
	}
	testkit.Must(t, restore(t, target, archive))
	hub := f.start(t, testkit.WithBackends(target))
	_, _, err = hub.Secrets.Value(t.Context(), target.DB.Begin(), "SAMPLE")
	refused(t, err, "is missing")

	_, err = target.Keys.Create(t.Context(), key)
	testkit.Must(t, err)
	f.check(t, hub)
}

func TestARecordThatIsReplacedDuringTheBackupKeepsItsData(t *testing.T) {
	source, target := local(t, t.TempDir()), local(t, t.TempDir())
	keys, letter := []store.Key{{PK: "p", SK: "a"}, {PK: "p", SK: "b"}}, byte('a')
	replace := func() error {
		tx := source.DB.Begin()
		letter++
		for _, key := range keys {
			tx.Overwrite(store.Item{Key: key, Data: bytes.Repeat([]byte{letter}, store.MaxInline+1)})
		}
		return tx.Commit(t.Context())
	}
	testkit.Must(t, source.DB.CheckFormat(t.Context()))
	testkit.Must(t, replace())
	testkit.Must(t, restore(t, target, save(t, withHook(source, replace))))
	if found, err := target.DB.Begin().GetMany(t.Context(), keys); len(found) != len(keys) {
		t.Errorf("%d records are whole: %v", len(found), err)
	}
}
