package dispatch

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/runner/protocol"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// An idle runner's record is written at every second poll, which keeps it online.
	heartbeatWrite = protocol.IdlePoll * 3 / 2
	offlineAfter   = 30 * time.Second
	staleAfter     = 24 * time.Hour

	// maxRegistrationBytes bounds what each poll reads.
	maxRegistrationBytes = 16 << 10
)

type record struct {
	protocol.Registration
	Token           string     `json:"token"`
	Session         string     `json:"session"`
	CreatedAt       stamp.Time `json:"createdAt"`
	LastHeartbeatAt stamp.Time `json:"lastHeartbeatAt"`
	Leaving         bool       `json:"leaving,omitzero"`
	// Held ends with the claim that was handed out last.
	Held []protocol.Ref `json:"held,omitempty"`
}

var records = store.Collection[record]{
	Name:      "runners",
	ID:        func(r *record) string { return r.ID },
	ExpiresAt: func(r *record) stamp.Time { return r.LastHeartbeatAt.Add(staleAfter) },
}

func (r *record) term() time.Duration { return time.Duration(r.LeaseSeconds) * time.Second }

func (r *record) online(now stamp.Time) bool {
	return now.Sub(r.LastHeartbeatAt) <= offlineAfter && (!r.Leaving || len(r.Held) > 0)
}

// fleet is the registered runners.
type fleet []*record

// readFleet leaves out stale records, which the store deletes in its own time.
func readFleet(ctx context.Context, call *ops.Call) (all fleet, err error) {
	for r, err := range records.All(ctx, call.Tx, store.Query{}) {
		if err != nil {
			return nil, err
		}
		if call.Now.Sub(r.LastHeartbeatAt) < staleAfter {
			all = append(all, r)
		}
	}
	return all, nil
}

func register(ctx context.Context, call *ops.Call, in *protocol.Registration) (*protocol.Registered, error) {
	if size := len(jsonx.Must(in)); size > maxRegistrationBytes {
		return nil, fault.TooLarge("The registration has %d bytes, and the limit is %d. Split its handlers and repositories among several runners.", size, maxRegistrationBytes)
	}
	// An id that follows from the token cannot be another token's.
	id := "runner_" + digest.Of(jsonx.Must([]string{call.Caller.ID, in.Name, in.Hostname}))[:20]
	known, err := records.GetMany(ctx, call.Tx, slices.Compact([]string{cmp.Or(in.ID, id), id}))
	if err != nil {
		return nil, err
	}
	r := &record{Registration: *in, Token: call.Caller.ID, Session: rand.Text(), CreatedAt: call.Now, LastHeartbeatAt: call.Now}
	r.ID, r.Capacity, r.LeaseSeconds = id, cmp.Or(in.Capacity, 1), cmp.Or(in.LeaseSeconds, protocol.DefaultLeaseSeconds)
	if i := slices.IndexFunc(known, func(k *record) bool { return k.Token == r.Token }); i >= 0 {
		r.ID, r.CreatedAt = known[i].ID, known[i].CreatedAt
	}
	records.Put(call.Tx, r)
	call.Target = r.ID
	return &protocol.Registered{Runner: r.view(call.Now), Session: r.Session}, nil
}

// ownedBy reports whether the caller is the token that registered the runner, or an admin.
func (r *record) ownedBy(caller ops.Caller) bool {
	return r != nil && r.Token == caller.ID || caller.Has(ops.Admin)
}
