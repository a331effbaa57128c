package protocol

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Parcel stands for the large members of a claim that one reply cannot carry. They are
// encrypted, as they may hold a callback's address and lie in the hub's bucket meanwhile.
type Parcel struct {
	URL string `json:"url"`
	Key []byte `json:"key"`
}

func sealer(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Pack takes the Work out of the claim and returns it sealed. The caller stores that, and sets the parcel's URL.
func (c *Claim) Pack() ([]byte, error) {
	c.Parcel = &Parcel{Key: make([]byte, 32)}
	_, _ = rand.Read(c.Parcel.Key) // It never fails.
	aead, err := sealer(c.Parcel.Key)
	if err != nil {
		return nil, err
	}
	sealed := aead.Seal(nil, nil, jsonx.Must(&c.Work), nil)
	c.Work = Work{}
	return sealed, nil
}

// Unpack puts back what Pack took.
func (c *Claim) Unpack(sealed []byte) error {
	aead, err := sealer(c.Parcel.Key)
	if err != nil {
		return err
	}
	plain, err := aead.Open(nil, nil, sealed, nil)
	if err != nil {
		return err
	}
	return jsonx.Unmarshal(plain, &c.Work)
}
