// Command bench runs the reference run on Stepwell and on DBOS with PostgreSQL
// in one sitting, both synced to disk, and prints Markdown tables. It is a module
// of its own so that its dependencies stay out of Stepwell's.
//
//	go -C bench run .
//	go -C bench run . -flow
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// answer is what each of the run's two agent steps is given.
var answer = strings.Repeat("lorem ipsum ", 25)

var (
	duration = flag.Duration("time", 8*time.Second, "how long to measure each line")
	postgres = flag.String("postgres", "", "the folder of initdb and postgres (default: Debian's newest)")
	flowOnly = flag.Bool("flow", false, "measure fan-out, loops and waits, in place of whole runs")
	alone    = flag.Bool("alone", false, "measure only Stepwell, to compare two of its binaries")
	binary   = flag.String("stepwell", "", "a stepwell binary (default: build this checkout)")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	dir, err := os.MkdirTemp("", "stepwell-bench")
	if err == nil {
		err = run(dir)
		_ = os.RemoveAll(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(dir string) error {
	// PostgreSQL may run as another user, who must be able to reach its folder.
	if err := os.Chmod(dir, 0o711); err != nil {
		return err
	}
	if err := build(dir); err != nil {
		return err
	}
	if *flowOnly {
		return flow(dir)
	}
	fmt.Println("| System | Clients | Runs a second | p50 ms | p99 ms | CPU ms a run | Memory MB | Against DBOS |\n|---|---|---|---|---|---|---|---|")
	err := compare(
		func() (*system, error) { return startDBOS(dir, "DBOS on PostgreSQL", true) },
		func() (*system, error) { return startDBOS(dir, "DBOS, with no prompts and no waiting", false) },
		func() (*system, error) { return startStepwell(dir) },
	)
	if err != nil {
		return err
	}
	svc := startService()
	defer svc.Close()
	err = compare(func() (*system, error) { return startDBOSRelay(dir, svc) }, func() (*system, error) { return startStepwellRelay(dir, svc) })
	if err != nil {
		return err
	}
	return requests(filepath.Join(dir, "requests"))
}

// compare measures each system in turn against the first. The last is Stepwell.
func compare(systems ...func() (*system, error)) error {
	peer := map[int]float64{}
	if *alone {
		systems = systems[len(systems)-1:]
	}
	for _, start := range systems {
		s, err := start()
		if err != nil {
			return err
		}
		for _, clients := range []int{1, 16} {
			m, err := s.measure(clients, *duration)
			if err != nil {
				s.stop()
				return fmt.Errorf("%s: %w", s.name, err)
			}
			if peer[clients] == 0 {
				peer[clients] = m.rate
			}
			fmt.Printf("| %s | %d | %.0f | %.1f | %.1f | %.2f | %.0f | %.1f× |\n", s.name, clients, m.rate, ms(m.p50), ms(m.p99), ms(m.cpu), m.memory, m.rate/peer[clients])
		}
		s.stop()
	}
	return nil
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }
