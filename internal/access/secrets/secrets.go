// Package secrets keeps values that runs may use and nobody may read.
//
// Values are encrypted with AES-256-GCM, bound to their names, under a key that
// lives outside the store. Each change starts a new generation. A process keeps
// the redactor of the last generation that it saw, so one small read tells it
// whether that still holds.
//
// Text reaches the store by two ways, and each has one door. An operation's
// arguments pass Service.Screen before its handler sees them. What a step brings
// back passes its run, in run/redact.go.
package secrets

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// Info is all that may be shown of a secret.
type Info struct {
	Key         string     `json:"key"`
	Description string     `json:"description"`
	CreatedBy   string     `json:"createdBy"`
	CreatedAt   stamp.Time `json:"createdAt"`
	UpdatedAt   stamp.Time `json:"updatedAt"`
}

// value is stored apart from its Info, so that a list never reads one.
type value struct {
	Key    string `json:"key"`
	Sealed []byte `json:"sealed"`
}

// head is the state of the whole store.
type head struct {
	Generation int `json:"generation"`
	Count      int `json:"count"`
}

const headID = "head"

var (
	infos  = store.Collection[Info]{Name: "secrets", ID: func(i *Info) string { return i.Key }}
	values = store.Collection[value]{Name: "secret-values", ID: func(v *value) string { return v.Key }}
	heads  = store.Collection[head]{Name: "secret-store", ID: func(*head) string { return headID }}
)

func label(name string) string { return "the secret " + name }

func readHead(ctx context.Context, tx *store.Tx) (head, error) {
	h, err := heads.Get(ctx, tx, headID)
	if h == nil {
		return head{}, err
	}
	return *h, nil
}

// Service keeps secrets.
type Service struct {
	// Lease is how long Recent may go without a read, and so how long set_secret calls Sleep
	// before it answers. All processes of a store need the same. These three are set while wiring.
	Lease time.Duration
	Sleep func(time.Duration)
	Clock stamp.Clock
	// OnSet, if wired, is called once a secret is stored.
	OnSet func(ctx context.Context)

	db       *store.DB
	keys     KeyStore
	key      atomic.Pointer[masterKey]
	redactor atomic.Pointer[Redactor]
	leased   atomic.Pointer[lease]
}

// CloudLease is the Lease where each read is a billed request.
const CloudLease = 5 * time.Second

// lease is the redactor that was current at a time.
type lease struct {
	redactor *Redactor
	at       stamp.Time
}

// New makes a Service. It sends no request.
func New(db *store.DB, keys KeyStore) *Service {
	return &Service{Sleep: time.Sleep, Clock: stamp.Now, db: db, keys: keys}
}

// Value returns a secret, and whether it is set. It must never reach a caller, a log or the store.
func (s *Service) Value(ctx context.Context, tx *store.Tx, name string) (string, bool, error) {
	v, err := values.Get(ctx, tx, name)
	if v == nil {
		return "", false, err
	}
	plain, err := s.Open(ctx, label(name), v.Sealed)
	return plain, err == nil, err
}

// ForStep is Value for one that will be used. It refuses what is too short to redact, which a store of format 1 can hold.
func (s *Service) ForStep(ctx context.Context, tx *store.Tx, name string) (string, bool, error) {
	plain, set, err := s.Value(ctx, tx, name)
	if set && !redactable(plain) {
		return "", false, unusable("The secret %s has fewer than %d bytes, so it cannot be redacted and no step gets it. An admin must replace it with set_secret.", name, MinBytes)
	}
	return plain, set, err
}

// Missing returns those of names that are not set, with no read for no names.
func (s *Service) Missing(ctx context.Context, tx *store.Tx, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	missing := slices.Compact(slices.Sorted(slices.Values(names)))
	set, err := infos.GetMany(ctx, tx, missing)
	return slices.DeleteFunc(missing, func(name string) bool {
		return slices.ContainsFunc(set, func(i *Info) bool { return i.Key == name })
	}), err
}

// Redactor returns the redactor of the secrets as they are now, with one read when warm.
// It fails when a secret cannot be decrypted, rather than let that one through.
func (s *Service) Redactor(ctx context.Context, tx *store.Tx) (*Redactor, error) {
	at := s.Clock()
	r, err := s.load(ctx, tx)
	if err == nil && s.Lease > 0 {
		s.leased.Store(&lease{r, at})
	}
	return r, err
}

// Of is Recent for a call, with no read if the Screen has made one for it.
func (s *Service) Of(ctx context.Context, call *ops.Call) (*Redactor, error) {
	if r, ok := call.Redactor.(*Redactor); ok {
		return r, nil
	}
	return s.Recent(ctx, call.Tx)
}

// Renew is Of that starts a whole lease, for a call that others will soon follow.
func (s *Service) Renew(ctx context.Context, call *ops.Call) (*Redactor, error) {
	if s.Lease > 0 {
		return s.Redactor(ctx, call.Tx)
	}
	return s.Of(ctx, call)
}

// Recent returns a redactor of every secret whose set_secret has answered, with no read during a lease.
func (s *Service) Recent(ctx context.Context, tx *store.Tx) (*Redactor, error) {
	if l := s.leased.Load(); l != nil && s.Clock().Sub(l.at).Abs() < s.Lease {
		return l.redactor, nil
	}
	return s.Redactor(ctx, tx)
}

func (s *Service) load(ctx context.Context, tx *store.Tx) (*Redactor, error) {
	h, err := readHead(ctx, tx)
	if h.Generation == 0 {
		return nil, err
	}
	generation := strconv.Itoa(h.Generation)
	if r := s.redactor.Load(); r.Generation() == generation {
		return r, nil
	}
	// The values are read after the head, so they are at least as new as the generation says.
	plain := map[string]string{}
	for v, err := range values.All(ctx, tx, store.Query{Limit: maxSecrets + 1}) {
		if err != nil {
			return nil, err
		}
		text, err := s.Open(ctx, label(v.Key), v.Sealed)
		if err != nil {
			return nil, err
		}
		plain[v.Key] = text
	}
	r := (&Redactor{generation: generation}).With(plain)
	s.redactor.Store(r)
	return r, nil
}
