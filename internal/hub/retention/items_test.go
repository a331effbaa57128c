package retention_test

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

func TestPurgeTakesThePagesAndTracesOfEveryPassAndItem(t *testing.T) {
	hub, l, home := start(t)
	hub.Register(t, testkit.Workflow("w", "steps:\n  read: {execution: agent, for_each: {in: run.params.list}, repeat: {when: run.params.list, max: 2, delay_seconds: 0, on_max: continue}}"))
	id := hub.Do(t, "start_run", `"workflow_id":"w","params":{"list":[1,2]}`).Get("run_id").Str
	for turn := range 4 {
		pass, item := 1+turn/2, turn%2
		hub.Do(t, "append_trace", `"run_id":%q,"step_id":"read","pass":%d,"item":%d,"writer_nonce":"other","entries":[{"event":"ORCHID"}]`, id, pass, item).OK()
		hub.Do(t, "execute_step", `"run_id":%q,"command":"read","pass":%d,"item":%d,"params":{"text":%q}`, id, pass, item, strings.Repeat("x", 6000+turn)).OK()
	}
	left := func() (buffers, files int) {
		for _, stored := range l.items {
			buffers += strings.Count(string(stored.Data), "ORCHID")
		}
		testkit.Must(t, filepath.WalkDir(home, func(path string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() && strings.Contains(path, id) {
				files++
			}
			return err
		}))
		return buffers, files
	}
	if buffers, pages := left(); buffers != 4 || pages != 2 {
		t.Fatalf("the run has %d buffers and %d pages", buffers, pages)
	}
	hub.Do(t, "purge_run", ref(id)).Want("purged=true")
	if buffers, pages := left(); buffers+pages > 0 {
		t.Errorf("%d buffers and %d pages are left", buffers, pages)
	}
}
