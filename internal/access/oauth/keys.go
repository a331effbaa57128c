package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
)

const (
	// keysFresh bounds how long a key that the issuer withdrew is still accepted.
	keysFresh = 10 * time.Minute
	// keysUsable is how long known keys outlast an issuer that is down.
	keysUsable = time.Hour
	// fetchEvery is the least time between fetches, whatever tokens arrive.
	fetchEvery       = 10 * time.Second
	fetchTimeout     = 5 * time.Second
	maxDocumentBytes = 1 << 20
)

// Fetch reads a document of at most limit bytes. It must follow no redirect, which could lead off TLS.
type Fetch func(ctx context.Context, address string, limit int64) ([]byte, error)

// keyCache holds the issuer's public keys. A token with a known key never waits for another request's fetch.
type keyCache struct {
	issuer   string
	fetch    Fetch
	clock    stamp.Clock
	fetching sync.Mutex
	latest   atomic.Pointer[keySet]
}

// keySet never changes once stored. err is the last try's; keys are then an earlier one's.
type keySet struct {
	keys               []jose.JSONWebKey
	fetchedAt, triedAt stamp.Time
	err                error
}

// named returns the usable keys with this id, or all of them for a token that names none.
func (s *keySet) named(id string, now stamp.Time) (keys []jose.JSONWebKey) {
	if s == nil || s.fetchedAt.Add(keysUsable) <= now {
		return nil
	}
	for _, key := range s.keys {
		if id == "" || key.KeyID == id {
			keys = append(keys, key)
		}
	}
	return keys
}

// find returns no keys and no error when the issuer has no such key.
func (c *keyCache) find(ctx context.Context, id string) ([]jose.JSONWebKey, error) {
	set, now := c.latest.Load(), c.clock()
	if keys := set.named(id, now); keys == nil {
		c.fetching.Lock()
	} else if now < set.fetchedAt.Add(keysFresh) || !c.fetching.TryLock() {
		return keys, nil
	}
	defer c.fetching.Unlock()
	set = c.refresh(ctx)
	if keys := set.named(id, now); keys != nil {
		return keys, nil
	}
	return nil, set.err
}

func (c *keyCache) refresh(ctx context.Context) *keySet {
	var next keySet
	if last := c.latest.Load(); last != nil {
		if c.clock() < last.triedAt.Add(fetchEvery) {
			return last
		}
		next = *last
	}
	// The result is shared, so one caller hanging up must not fail it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
	defer cancel()
	keys, err := c.fetch.keys(ctx, c.issuer)
	if next.triedAt, next.err = c.clock(), err; err == nil {
		next.keys, next.fetchedAt = keys, next.triedAt
	} else {
		ops.Logger(ctx).WarnContext(ctx, "the issuer's keys could not be fetched", "error", err)
	}
	c.latest.Store(&next)
	return &next
}

func (f Fetch) keys(ctx context.Context, issuer string) (keys []jose.JSONWebKey, err error) {
	address, err := f.discover(ctx, issuer)
	if err != nil {
		return nil, err
	}
	var set struct {
		Keys []jsonx.Raw `json:"keys"`
	}
	if err := f.get(ctx, address, &set); err != nil {
		return nil, err
	}
	for _, raw := range set.Keys {
		// RFC 7517 section 5: a key of an unknown kind is skipped.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	if keys == nil {
		return nil, fmt.Errorf("%s holds no public signing key", address)
	}
	return keys, nil
}

// discover returns the address of the keys, from OpenID Connect's document or else RFC 8414's.
func (f Fetch) discover(ctx context.Context, issuer string) (string, error) {
	base, err := url.Parse(strings.TrimSuffix(issuer, "/"))
	if err != nil {
		return "", err
	}
	var found struct {
		Issuer string `json:"issuer"`
		Keys   string `json:"jwks_uri"`
	}
	if first := f.get(ctx, base.String()+"/.well-known/openid-configuration", &found); first != nil {
		base.Path = "/.well-known/oauth-authorization-server" + base.Path
		if err := f.get(ctx, base.String(), &found); err != nil {
			return "", errors.Join(first, err)
		}
	}
	if found.Issuer != issuer {
		return "", fmt.Errorf("the issuer calls itself %.200q; set STEPWELL_OIDC_ISSUER to exactly that", found.Issuer)
	}
	if err := CheckAddress(found.Keys); err != nil {
		return "", fmt.Errorf("the issuer's jwks_uri %w", err)
	}
	return found.Keys, nil
}

func (f Fetch) get(ctx context.Context, address string, document any) error {
	body, err := f(ctx, address, maxDocumentBytes)
	if err == nil {
		err = jsonx.Unmarshal(body, document)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", address, err)
	}
	return nil
}
