package secrets

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// CodeKeyUnusable is the code of a failure for want of the right key.
const CodeKeyUnusable = "secret_key_unusable"

const (
	keyBytes         = 32
	fingerprintBytes = 8
)

// KeyStore holds the master key, as text, apart from the data that it protects.
type KeyStore interface {
	Load(ctx context.Context) (key string, found bool, err error)
	// Create stores the key unless there is one, and reports whether it did.
	Create(ctx context.Context, key string) (created bool, err error)
	// String tells an operator where the key is.
	String() string
}

// masterKey is used only to derive others.
type masterKey []byte

func (k masterKey) derive(purpose string) []byte {
	key, err := hkdf.Expand(sha256.New, k, purpose, keyBytes)
	if err != nil {
		panic(err) // Only a bad length causes this.
	}
	return key
}

// fingerprint starts every sealed value, to tell another key from damage.
func (k masterKey) fingerprint() []byte { return k.derive("fingerprint")[:fingerprintBytes] }

func (k masterKey) made(sealed []byte) bool {
	return k != nil && bytes.HasPrefix(sealed, k.fingerprint())
}

func (k masterKey) aead() (cipher.AEAD, error) {
	block, err := aes.NewCipher(k.derive("seal"))
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func unusable(format string, args ...any) error {
	return fault.Unavailable(format, args...).Coded(CodeKeyUnusable)
}

// Outage reports whether reading a secret failed for a reason that passes, such as a throttled store, and not for want of the key.
func Outage(err error) bool {
	known := fault.As(err)
	return err != nil && (known == nil || known.Code != CodeKeyUnusable)
}

func (s *Service) cachedKey() masterKey {
	if key := s.key.Load(); key != nil {
		return *key
	}
	return nil
}

// loadKey reads the key afresh. It returns nil when there is none.
func (s *Service) loadKey(ctx context.Context) (masterKey, error) {
	text, found, err := s.keys.Load(ctx)
	if !found {
		return nil, err
	}
	key, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(key) != keyBytes {
		return nil, unusable("The key in %s is not 64 hex digits. An operator must restore it, or remove it and set every secret again.", s.keys)
	}
	s.key.Store(new(masterKey(key)))
	return key, nil
}

// ensureKey reads the key afresh, and makes one unless that would strand a
// stored secret. The one named replacing, if any, is about to be overwritten.
func (s *Service) ensureKey(ctx context.Context, replacing string) (masterKey, error) {
	if key, err := s.loadKey(ctx); key != nil || err != nil {
		return key, err
	}
	some, err := infos.List(ctx, s.db.Begin(), store.Listing[Info]{Query: store.Query{Limit: 2}})
	if err != nil {
		return nil, err
	}
	stranded := slices.ContainsFunc(some.Items, func(i *Info) bool { return i.Key != replacing })
	if !stranded {
		key := make(masterKey, keyBytes)
		_, _ = rand.Read(key) // It never fails.
		created, err := s.keys.Create(ctx, hex.EncodeToString(key))
		if err != nil {
			return nil, err
		}
		if created {
			s.key.Store(&key)
			return key, nil
		}
	}
	// Another process may have made the key meanwhile, and even set a secret.
	switch key, err := s.loadKey(ctx); {
	case key != nil || err != nil:
		return key, err
	case stranded:
		return nil, unusable("The key of the stored secrets is missing from %s. An operator must restore it, or delete every secret with delete_secret and set them again.", s.keys)
	}
	return nil, fault.Unavailable("The encryption key is being made. Try again in a moment.").Retry(0)
}

// Key returns 32 bytes that are the same in every process and differ for each
// purpose, such as signing links. It sends no request when warm.
func (s *Service) Key(ctx context.Context, purpose string) (derived []byte, err error) {
	key := s.cachedKey()
	if key == nil {
		if key, err = s.ensureKey(ctx, ""); err != nil {
			return nil, err
		}
	}
	return key.derive("purpose:" + purpose), nil
}

// Seal encrypts another noun's write-only value. The label, such as "endpoint
// deploy", names the value in errors, and Open needs the same one.
func (s *Service) Seal(ctx context.Context, label, value string) ([]byte, error) {
	return s.seal(ctx, label, value, "")
}

// seal never trusts the cache: what a replaced key sealed, no other process could open.
func (s *Service) seal(ctx context.Context, label, value, replacing string) ([]byte, error) {
	key, err := s.ensureKey(ctx, replacing)
	if err != nil {
		return nil, err
	}
	aead, err := key.aead()
	if err != nil {
		return nil, err
	}
	return aead.Seal(key.fingerprint(), nil, []byte(value), []byte(label)), nil
}

// Open decrypts what Seal returned. It sends no request when warm, and never makes a key.
func (s *Service) Open(ctx context.Context, label string, sealed []byte) (value string, err error) {
	key := s.cachedKey()
	if !key.made(sealed) {
		if key, err = s.loadKey(ctx); err != nil {
			return "", err
		}
	}
	switch {
	case key == nil:
		return "", unusable("The key that encrypted %s is missing from %s. An operator must restore it, or delete every secret and set them again.", label, s.keys)
	case !key.made(sealed):
		return "", unusable("The key in %s is not the one that encrypted %s. An operator must restore that key, or set the value again or delete it.", s.keys, label)
	}
	aead, err := key.aead()
	if err != nil {
		return "", err
	}
	plain, err := aead.Open(nil, nil, sealed[fingerprintBytes:], []byte(label))
	if err != nil {
		return "", unusable("The stored value of %s is damaged. An admin must set it again or delete it.", label)
	}
	return string(plain), nil
}
