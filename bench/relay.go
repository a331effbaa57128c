package main

import (
	"context"
	"net/http"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// relay is the run with two HTTP steps in DBOS's terms.
func (s *service) relay(ctx dbos.Context, n int) (reply string, err error) {
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		if reply, err = dbos.RunAsStep(ctx, func(context.Context) (string, error) { return s.call(method, n) }); err != nil {
			break
		}
	}
	return reply, err
}

func startDBOSRelay(dir string, svc *service) (*system, error) {
	d, err := launchDBOS(dir, func(ctx dbos.Context) { dbos.RegisterWorkflow(ctx, svc.relay) })
	if err != nil {
		return nil, err
	}
	d.name, d.do = "DBOS, two HTTP steps", func() error {
		run, err := dbos.RunWorkflow(d.ctx, svc.relay, 1)
		if err == nil {
			_, err = run.GetResult()
		}
		return err
	}
	return d.system, nil
}

// startStepwellRelay's clients wait in start_run for each run's end.
func startStepwellRelay(dir string, svc *service) (*system, error) {
	h, err := serveFlows(dir, svc)
	if err != nil {
		return nil, err
	}
	return &system{name: "Stepwell, two HTTP steps", do: func() error { return h.complete("relay", "{}") }, pids: h.pids, stop: h.stop}, nil
}
