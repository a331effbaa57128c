package sqlite_test

import (
	"bufio"
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/storage/store"
	"github.com/stepwell/stepwell/internal/storage/store/sqlite"
	"github.com/stepwell/stepwell/internal/storage/store/storetest"
)

func TestContract(t *testing.T) { storetest.Run(t, storetest.Open(t).Backend, true) }

func open(t *testing.T, path string) *sqlite.Store {
	t.Helper()
	s, err := sqlite.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func put(sk string) store.Write {
	return store.Write{Item: store.Item{Key: store.Key{PK: "p", SK: sk}, Rev: "1"}}
}

func execSQL(t *testing.T, path, statement string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	if err != nil {
		t.Fatal(err)
	}
	_, err = db.ExecContext(t.Context(), statement)
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
}

func TestFilesArePrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd ?#% name")
	if err := open(t, filepath.Join(dir, "db")).Commit(t.Context(), []store.Write{put("a")}); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]os.FileMode{".": 0o700, "db": 0o600, "db-wal": 0o600, "db-shm": 0o600} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: got %v, %v; want mode %v", name, info, err, want)
		}
	}
}

func TestNewerFileIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	execSQL(t, path, fmt.Sprint("PRAGMA user_version = ", store.Format+1))
	before, _ := os.ReadFile(path)
	if _, err := sqlite.Open(path); err == nil || !strings.Contains(err.Error(), "upgrade Stepwell") {
		t.Errorf("got %v", err)
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("the file changed")
	}
}

func TestExpire(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "db"))
	writes := []store.Write{put("due"), put("later"), put("never")}
	writes[0].Item.ExpiresAt, writes[1].Item.ExpiresAt = 10, 11
	if err := errors.Join(s.Commit(t.Context(), writes), s.Expire(t.Context(), stamp.Time(10))); err != nil {
		t.Fatal(err)
	}
	if items, err := s.Query(t.Context(), store.Query{PK: "p", Limit: 9}); err != nil || len(items) != 2 || items[0].SK != "later" {
		t.Errorf("got %v, %v", items, err)
	}
}

func TestCallsFailAfterClose(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "db"))
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	_, err := s.Query(t.Context(), store.Query{PK: "p", Limit: 1})
	if err == nil || s.Commit(t.Context(), []store.Write{put("a")}) == nil {
		t.Error("a closed store answered")
	}
}

func TestFailingCommitSparesItsGroup(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	s := open(t, path)
	execSQL(t, path, "CREATE TRIGGER refuse BEFORE INSERT ON items WHEN new.sk = 'bad' BEGIN SELECT RAISE(ABORT, 'refused'); END")
	var wg sync.WaitGroup
	for i := range 64 {
		wg.Go(func() {
			writes, bad := []store.Write{put(strconv.Itoa(i))}, i%4 == 0
			if bad {
				writes = append(writes, put("bad"))
			}
			err := s.Commit(t.Context(), writes)
			if _, missing := s.Get(t.Context(), writes[0].Item.Key); (err != nil) != bad || (missing != nil) != bad {
				t.Errorf("commit %d: %v; reading it: %v", i, err, missing)
			}
		})
	}
	wg.Wait()
}

// Several processes race to make one file and count in it, until they are killed.
// No number may be acknowledged twice, and none that was may be lost.
func TestProcessesShareAFile(t *testing.T) {
	const env = "STEPWELL_TEST_SQLITE_PATH"
	key := store.Key{PK: "p", SK: "count"}
	if path := os.Getenv(env); path != "" {
		countForever(t, store.New(open(t, path), nil), key)
	}
	path := filepath.Join(t.TempDir(), "db")
	var mu sync.Mutex
	acknowledged, highest := map[int]bool{}, 0
	var wg sync.WaitGroup
	for range 4 {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), env+"="+path)
		out, err := cmd.StdoutPipe()
		if err := errors.Join(err, cmd.Start()); err != nil {
			t.Fatal(err)
		}
		wg.Go(func() {
			lines := bufio.NewScanner(out)
			for range 25 {
				lines.Scan()
				n, err := strconv.Atoi(lines.Text())
				mu.Lock()
				if err != nil || acknowledged[n] {
					t.Errorf("unexpected line %q", lines.Text())
				}
				acknowledged[n], highest = true, max(highest, n)
				mu.Unlock()
			}
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		})
	}
	wg.Wait()
	item, err := open(t, path).Get(t.Context(), key)
	if n, _ := strconv.Atoi(string(item.Data)); err != nil || n < highest {
		t.Errorf("stored %d, %v; acknowledged %d", n, err, highest)
	}
}

func countForever(t *testing.T, db *store.DB, key store.Key) {
	for {
		var n int
		err := db.Update(t.Context(), func(tx *store.Tx) error {
			item, err := tx.Get(t.Context(), key)
			if err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
			n, _ = strconv.Atoi(string(item.Data))
			tx.Put(store.Item{Key: key, Data: []byte(strconv.Itoa(n + 1))})
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintln(os.Stdout, n+1)
	}
}
