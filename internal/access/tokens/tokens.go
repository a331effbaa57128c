// Package tokens mints bearer tokens and says whose one is. Only digests are ever held.
//
// A minted token carries its record's id, so that checking it is one consistent
// read, and a checksum, so that refusing garbage is none. Nothing is cached:
// a revocation holds from the next request on, in every process.
package tokens

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/core/digest"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

const (
	// A token is tokenPrefix, its id's digits, 128 random bits or more, and the checksum's digits.
	tokenPrefix    = "stw_"
	idPrefix       = "tok_"
	idDigits       = 20
	checksumDigits = 8

	// touchEvery is how stale lastUsedAt may be.
	touchEvery = 5 * time.Minute
)

// Token is what may be shown of a minted token.
type Token struct {
	ops.Caller
	CreatedBy  string     `json:"createdBy"`
	CreatedAt  stamp.Time `json:"createdAt"`
	ExpiresAt  stamp.Time `json:"expiresAt,omitzero"`
	LastUsedAt stamp.Time `json:"lastUsedAt,omitzero"`
	RevokedAt  stamp.Time `json:"revokedAt,omitzero"`
}

func (t *Token) active(now stamp.Time) bool {
	return t.RevokedAt == 0 && (t.ExpiresAt == 0 || now < t.ExpiresAt)
}

type record struct {
	Token
	Digest string `json:"digest"`
}

// records list in the order of creation, because an id starts with its time.
var records = store.Collection[record]{Name: "tokens", ID: func(r *record) string { return r.ID }}

// Service authenticates callers.
type Service struct {
	db    *store.DB
	clock stamp.Clock
	owner []byte
}

// New makes a Service. ownerDigest is the hex SHA-256 of the owner's token; empty means that there is none.
func New(db *store.DB, clock stamp.Clock, ownerDigest string) (*Service, error) {
	owner, err := hex.DecodeString(ownerDigest)
	if err != nil || len(owner) != 0 && len(owner) != sha256.Size {
		return nil, errors.New("the token's digest must be a SHA-256 in 64 hex digits")
	}
	return &Service{db: db, clock: clock, owner: owner}, nil
}

// Digest returns a token's hex SHA-256.
func Digest(token string) string { return digest.Of([]byte(token)) }

func mint(now stamp.Time) (id, token string) {
	digits := (fmt.Sprintf("%012x", int64(now)) + ops.NewID("")[1:])[:idDigits]
	body := tokenPrefix + digits + rand.Text()
	return idPrefix + digits, body + checksum(body)
}

func checksum(body string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(body))) }

// idOf returns the id that a token claims, if it has the form of a minted one.
func idOf(token string) (string, bool) {
	end := len(token) - checksumDigits
	if end <= len(tokenPrefix)+idDigits || !strings.HasPrefix(token, tokenPrefix) || checksum(token[:end]) != token[end:] {
		return "", false
	}
	return idPrefix + token[len(tokenPrefix):][:idDigits], true
}

// Caller returns an earlier request's caller, for work that goes on after it, and whether the token still holds.
func (s *Service) Caller(ctx context.Context, was ops.Caller) (ops.Caller, bool, error) {
	switch {
	case was.Agent:
		return ops.OwnersAgent(was.Relays), true, nil
	case was.ID == ops.Owner.ID:
		return ops.Owner, true, nil
	case was.Until != 0:
		// An issuer's token has no record, and holds until it expires.
		return was, s.clock() < was.Until, nil
	}
	r, err := records.Get(ctx, s.db.Begin(), was.ID)
	if r == nil || !r.active(s.clock()) {
		return ops.Caller{}, false, err
	}
	return r.Caller, true, nil
}

// Authenticate returns the token's caller. The owner's token costs no read.
func (s *Service) Authenticate(ctx context.Context, token string) (ops.Caller, bool, error) {
	sum := sha256.Sum256([]byte(token))
	if token != "" && subtle.ConstantTimeCompare(sum[:], s.owner) == 1 {
		return ops.Owner, true, nil
	}
	id, ok := idOf(token)
	if !ok {
		return ops.Caller{}, false, nil
	}
	tx, now := s.db.Begin(), s.clock()
	r, err := records.Get(ctx, tx, id)
	if r == nil || subtle.ConstantTimeCompare([]byte(Digest(token)), []byte(r.Digest)) != 1 || !r.active(now) {
		return ops.Caller{}, false, err
	}
	if r.LastUsedAt.Add(touchEvery) <= now {
		// The put is conditional on what was read and is never repeated, so it cannot undo a revocation.
		r.LastUsedAt = now
		records.Put(tx, r)
		if err := tx.Commit(ctx); err != nil && !errors.Is(err, store.ErrConflict) {
			ops.Logger(ctx).WarnContext(ctx, "a token's last use was not recorded", "caller", id, "error", err)
		}
	}
	return r.Caller, true, nil
}
