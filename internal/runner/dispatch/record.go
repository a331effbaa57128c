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
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// IdlePoll is the longest that a runner may wait between polls.
	IdlePoll = 10 * time.Second
	// An idle runner's record is written at every second poll, which keeps it online.
	heartbeatWrite = IdlePoll * 3 / 2
	offlineAfter   = 30 * time.Second
	staleAfter     = 24 * time.Hour

	// DefaultLeaseSeconds is the term of a runner that names none.
	DefaultLeaseSeconds = 60
	// maxRegistrationBytes bounds what each poll reads.
	maxRegistrationBytes = 16 << 10
)

// The codes of the refusals that a runner acts on.
const (
	CodeUnknown  = "runner_not_found"
	CodeReplaced = "runner_replaced"
)

// Registration is what a runner says of itself.
type Registration struct {
	ID           string   `json:"id,omitzero" max:"64" doc:"A record of this token's to reuse"`
	Name         string   `json:"name" required:"true" max:"120"`
	Hostname     string   `json:"hostname" max:"255"`
	Platform     string   `json:"platform" max:"80"`
	Version      string   `json:"version" max:"80"`
	Tags         []string `json:"tags" max:"64"`
	Capacity     int      `json:"capacity,omitzero" min:"1" max:"32"`
	LeaseSeconds int      `json:"leaseSeconds,omitzero" min:"2" max:"3600"`
	Handlers     []string `json:"handlers,omitempty"`
	Languages    []string `json:"languages,omitempty"`
	Adapters     []string `json:"adapters,omitempty"`
	Agent        bool     `json:"agent,omitzero" doc:"It answers agent steps"`
	Hooks        []string `json:"hooks,omitempty" doc:"The kinds of hook that it runs"`
	Repos        []Repo   `json:"repos,omitempty" max:"100"`
}

// Repo is a repository that a runner works on.
type Repo struct {
	Name string `json:"name" required:"true" max:"200"`
	Path string `json:"path,omitzero" max:"1024"`
}

// Registered answers a Registration.
type Registered struct {
	Runner View `json:"runner"`
	// Session goes with each poll. It tells this process from an earlier one with the same name.
	Session string `json:"session"`
}

type record struct {
	Registration
	Token           string     `json:"token"`
	Session         string     `json:"session"`
	CreatedAt       stamp.Time `json:"createdAt"`
	LastHeartbeatAt stamp.Time `json:"lastHeartbeatAt"`
	Leaving         bool       `json:"leaving,omitzero"`
	// Held ends with the claim that was handed out last.
	Held []Ref `json:"held,omitempty"`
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

func register(ctx context.Context, call *ops.Call, in *Registration) (*Registered, error) {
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
	r.ID, r.Capacity, r.LeaseSeconds = id, cmp.Or(in.Capacity, 1), cmp.Or(in.LeaseSeconds, DefaultLeaseSeconds)
	if i := slices.IndexFunc(known, func(k *record) bool { return k.Token == r.Token }); i >= 0 {
		r.ID, r.CreatedAt = known[i].ID, known[i].CreatedAt
	}
	records.Put(call.Tx, r)
	call.Target = r.ID
	return &Registered{r.view(call.Now), r.Session}, nil
}

// ownedBy reports whether the caller is the token that registered the runner, or an admin.
func (r *record) ownedBy(caller ops.Caller) bool {
	return r != nil && r.Token == caller.ID || caller.Has(ops.Admin)
}
