package simulation

import (
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/tidwall/gjson"
)

// senders are the systems that send events, and that call back the addresses which steps hand them.
type senders struct {
	letters   []*letter
	addresses []address
}

// letter is an event or a callback. Only a callback is for one pass, and only an event by key has no run.
type letter struct {
	mark     string
	step     *step
	pass     int
	run, key string
	// acknowledged is the moment at which the sender was told that the hub has it, or 0.
	sent, acknowledged int
	sentAt, heardAt    time.Time
}

type address struct {
	origin
	url string
}

func (w *world) post(l *letter, req *request) {
	l.sent, l.sentAt = w.moment(), time.Now()
	l.mark = fmt.Sprint("letter ", l.sent)
	payload := object{"mark": l.mark}
	if w.faultRate > 0 && w.oneIn(8) {
		payload["note"] = w.careless()
	} else if w.oneIn(12) {
		payload["bulk"] = bulk
	}
	req.args["payload"], w.senders.letters = payload, append(w.senders.letters, l)
	req.heard = func(reply gjson.Result) {
		if l.acknowledged == 0 && reply.Get("status").Str != "deduplicated" {
			l.acknowledged, l.heardAt = w.moment(), time.Now()
		}
	}
	if req.tool == postCallback {
		w.send(req)
	} else {
		w.submit(req, caller.drives)
	}
}

// waysToEnd returns what senders can do for a run's wait.
func (w *world) waysToEnd(run string, t task) (moves []func()) {
	switch name := t.step.name; t.step.wait.kind {
	case byRun:
		moves = append(moves, func() {
			w.post(&letter{step: t.step, run: run}, &request{tool: "send_event", args: object{"event": name, "runId": run}})
		})
	case byKey:
		key := w.facts(run).key
		moves = append(moves, func() {
			w.post(&letter{step: t.step, key: key}, &request{tool: "send_event", args: object{"event": name, "key": key}})
		})
	case callback:
		if i := slices.IndexFunc(w.senders.addresses, func(a address) bool { return a.task == t && w.facts(a.run).line == w.facts(run).line }); i >= 0 {
			moves = append(moves, func() { w.callBack(w.senders.addresses[i]) })
		}
	case timer:
	}
	return moves
}

func (w *world) callBack(a address) {
	w.post(&letter{step: a.step, pass: a.pass, run: a.run}, &request{tool: postCallback, args: object{"url": a.url}})
}

// sendEarly sends to one of a run's waits whether or not it is open, or calls an address of any pass.
func (w *world) sendEarly(run string) {
	var moves []func()
	for _, s := range w.facts(run).workflow.steps {
		if s.wait != nil && s.wait.kind != callback {
			moves = append(moves, w.waysToEnd(run, task{s, 0, whole})...)
		}
	}
	if len(w.senders.addresses) > 0 {
		moves = append(moves, func() { w.callBack(pick(w.rng, w.senders.addresses...)) })
	}
	if len(moves) > 0 {
		pick(w.rng, moves...)()
	}
}

// takeAddress notes an address that a service was sent. The service may call it before it has replied.
func (w *world) takeAddress(c call) {
	a := address{origin{c.run, task{c.step.handsOut, c.pass, whole}}, c.input.Get("address").Str}
	if w.senders.addresses = append(w.senders.addresses, a); w.faultRate > 0 && w.oneIn(3) {
		w.later(func() { w.callBack(a) })
	}
}

// signature is the part of an address that makes it a credential.
func (a address) signature() []byte { return []byte(path.Ext(a.url)) }
