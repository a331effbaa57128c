package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5/pgxpool"
)

var topics = []string{"first", "second", "gate"}

// referenceRun is the reference run in DBOS's terms: a step, three messages from
// outside, and a step. If prompts is set, it publishes what it wants before each
// message, as an agent needs. It checks no schema and renders no template.
func referenceRun(ctx dbos.Context, prompts bool) (string, error) {
	last, err := dbos.RunAsStep(ctx, func(context.Context) (string, error) { return "tides", nil })
	for _, topic := range topics {
		if err == nil && prompts {
			err = dbos.SetEvent(ctx, topic, last)
		}
		if err == nil {
			last, err = dbos.Recv[string](ctx, topic, time.Minute)
		}
	}
	if err != nil {
		return "", err
	}
	return dbos.RunAsStep(ctx, func(context.Context) (string, error) { return last, nil })
}

// drive answers one run. Without prompts it sends all three messages at once, which no agent could.
func drive(ctx dbos.Context, prompts bool) error {
	run, err := dbos.RunWorkflow(ctx, referenceRun, prompts)
	for i, message := range []string{answer, answer, "approve"} {
		if err == nil && prompts {
			_, err = dbos.GetEvent[string](ctx, run.GetWorkflowID(), topics[i], time.Minute)
		}
		if err == nil {
			err = dbos.Send(ctx, run.GetWorkflowID(), message, topics[i])
		}
	}
	if err != nil {
		return err
	}
	if result, err := run.GetResult(); result != "approve" {
		return errors.Join(err, fmt.Errorf("the run gave %q", result))
	}
	return nil
}

func startDBOS(dir, name string, prompts bool) (*system, error) {
	d, err := launchDBOS(dir, func(ctx dbos.Context) { dbos.RegisterWorkflow(ctx, referenceRun) })
	if err != nil {
		return nil, err
	}
	d.name, d.do = name, func() error { return drive(d.ctx, prompts) }
	return d.system, nil
}

// peer is DBOS on a new database.
type peer struct {
	*system
	ctx dbos.Context
}

// launchDBOS runs DBOS as a library in this process, so its calls cross no HTTP.
func launchDBOS(dir string, register func(dbos.Context)) (*peer, error) {
	server, pool, err := startPostgres(filepath.Join(dir, "postgres-"+rand.Text()[:6]))
	if err != nil {
		return nil, err
	}
	stopServer := func() { _, _ = server.Process.Signal(syscall.SIGQUIT), server.Wait() }
	ctx, err := dbos.NewContext(context.Background(), dbos.Config{
		AppName: "bench", SystemDBPool: pool, Logger: slog.New(slog.DiscardHandler),
		// The default holds back each prompt, to send notifications in batches.
		NotificationCoalesceInterval: time.Millisecond,
	})
	if err == nil {
		register(ctx)
		err = dbos.Launch(ctx)
	}
	if err != nil {
		stopServer()
		return nil, err
	}
	return &peer{ctx: ctx, system: &system{
		// Without statistics, PostgreSQL plans for empty tables and gets slower as they grow.
		warmed: func() error {
			_, err := pool.Exec(context.Background(), "ANALYZE")
			return err
		},
		pids: func() []int {
			pid := server.Process.Pid
			pids := []int{os.Getpid(), pid}
			for child := range strings.FieldsSeq(proc(pid, fmt.Sprintf("task/%d/children", pid))) {
				n, _ := strconv.Atoi(child)
				pids = append(pids, n)
			}
			return pids
		},
		stop: func() {
			_ = dbos.Shutdown(ctx, 2*time.Second)
			stopServer()
		},
	}}, nil
}

// startPostgres starts a server with its default durability, on a Unix socket only.
func startPostgres(dir string) (*exec.Cmd, *pgxpool.Pool, error) {
	bin := *postgres
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin"); bin == "" && len(found) > 0 {
		bin = found[len(found)-1]
	}
	attr, err := ownedFolder(dir)
	if err != nil {
		return nil, nil, err
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), append(args, "-D", dir)...)
		cmd.SysProcAttr, cmd.Dir = attr, dir
		return cmd
	}
	if out, err := command("initdb", "-U", "postgres", "-A", "trust").CombinedOutput(); err != nil {
		return nil, nil, fmt.Errorf("initdb: %w; install PostgreSQL, or give -postgres\n%s", err, out)
	}
	pool, err := pgxpool.New(context.Background(), "user=postgres pool_max_conns=20 host="+dir)
	if err != nil {
		return nil, nil, err
	}
	server := command("postgres", "-k", dir, "-h", "")
	if err := server.Start(); err != nil {
		return nil, nil, err
	}
	for range 100 {
		if err = pool.Ping(context.Background()); err == nil {
			return server, pool, nil
		}
		time.Sleep(100 * time.Millisecond)
	}
	return nil, nil, errors.Join(err, server.Process.Kill())
}

// ownedFolder makes dir for the user that PostgreSQL will run as, which cannot be root.
func ownedFolder(dir string) (*syscall.SysProcAttr, error) {
	if err := os.Mkdir(dir, 0o700); err != nil || os.Geteuid() != 0 {
		return nil, err
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, os.Chown(dir, uid, gid)
}
