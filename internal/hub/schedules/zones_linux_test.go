package schedules

import (
	"os"
	"syscall"
	"testing"
)

// A process that can open no file has no zone database. The limit is the whole process's, so this is not parallel.
func TestZonesWorkOnAHostWithNoZoneDatabase(t *testing.T) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit) }()
	if _, err := os.ReadFile("cron.go"); err == nil {
		t.Fatal("files can still be read")
	}
	firesAt(t, "0 9 * * *", "Asia/Tokyo", "2027-02-01T12:00", "2027-02-02T00:00")
}
