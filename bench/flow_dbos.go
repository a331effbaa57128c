package main

import (
	"context"
	"net/http"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// peerFlow holds DBOS's two ways to go through a list.
type peerFlow struct {
	*service
	queue dbos.Queue
}

// steps keeps a window of parallel steps open in one workflow.
func (p *peerFlow) steps(ctx dbos.Context, items int) (int, error) {
	var open []<-chan dbos.StepOutcome[string]
	for n := 0; n < items || len(open) > 0; {
		if n == items || len(open) == itemsAtOnce {
			if outcome := <-open[0]; outcome.Err != nil {
				return 0, outcome.Err
			}
			open = open[1:]
			continue
		}
		item := n
		next, err := dbos.Go(ctx, func(context.Context) (string, error) { return p.call(http.MethodPost, item) })
		if err != nil {
			return 0, err
		}
		open, n = append(open, next), n+1
	}
	return items, nil
}

func (p *peerFlow) child(ctx dbos.Context, item int) (string, error) {
	return dbos.RunAsStep(ctx, func(context.Context) (string, error) { return p.call(http.MethodPost, item) })
}

// children puts a workflow for each item on a queue.
func (p *peerFlow) children(ctx dbos.Context, items int) (int, error) {
	handles := make([]dbos.WorkflowHandle[string], items)
	for n := range handles {
		var err error
		if handles[n], err = dbos.RunWorkflow(ctx, p.child, n, dbos.WithQueue(p.queue)); err != nil {
			return 0, err
		}
	}
	for _, handle := range handles {
		if _, err := handle.GetResult(); err != nil {
			return 0, err
		}
	}
	return items, nil
}

// peerItems prints DBOS's items a second in both ways, and returns the higher.
func peerItems(dir string, svc *service) (best float64, err error) {
	p := &peerFlow{service: svc}
	d, err := launchDBOS(dir, func(ctx dbos.Context) {
		dbos.RegisterWorkflow(ctx, p.steps)
		dbos.RegisterWorkflow(ctx, p.child)
		dbos.RegisterWorkflow(ctx, p.children)
	})
	if err != nil {
		return 0, err
	}
	defer d.stop()
	if p.queue, err = dbos.RegisterQueue(d.ctx, "items", dbos.WithWorkerConcurrency(itemsAtOnce), dbos.WithQueueBasePollingInterval(10*time.Millisecond)); err != nil {
		return 0, err
	}
	for _, way := range []struct {
		name     string
		workflow dbos.Workflow[int, int]
	}{{"DBOS, parallel steps", p.steps}, {"DBOS, a queue of children", p.children}} {
		do := func(items int) error {
			handle, err := dbos.RunWorkflow(d.ctx, way.workflow, items)
			if err == nil {
				_, err = handle.GetResult()
			}
			return err
		}
		if err := do(manyItems / 20); err != nil {
			return 0, err
		}
		if err := d.warmed(); err != nil {
			return 0, err
		}
		rate, err := timeJob(way.name, manyItems, svc, d.pids, best, func() error { return do(manyItems) })
		if err != nil {
			return 0, err
		}
		best = max(best, rate)
	}
	return best, nil
}
