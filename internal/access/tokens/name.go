package tokens

import (
	"context"
	"strings"
	"unicode"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// identity is the one spelling of a name. It outlives its tokens, since votes and audit rows still show it.
type identity struct {
	Name string `json:"name"`
}

var identities = store.Collection[identity]{Name: "identities", ID: func(i *identity) string { return fold(i.Name) }}

// fold is the same for names that differ only in case or spaces.
func fold(name string) string {
	return strings.ToLower(strings.ToUpper(strings.ReplaceAll(name, " ", "")))
}

func invisible(r rune) bool {
	return !unicode.IsPrint(r) || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// SignedInPrefix starts the name of everyone who signs in through an issuer, and of no minted token.
const SignedInPrefix = "oidc:"

// IsName reports whether name is visible characters, with single spaces between words and none around them.
func IsName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, invisible) && strings.Join(strings.Fields(name), " ") == name
}

// claimName admits a new name, or a known one in the same spelling: tokens that
// share a name are one approver, which lets a person replace a token.
func claimName(ctx context.Context, tx *store.Tx, name string) error {
	if !IsName(name) {
		return fault.Invalid("A token's name is visible characters, with single spaces between words and none around them. Choose another.")
	}
	if fold(name) == fold(ops.Owner.Name) {
		return fault.Invalid("The name %q is reserved for the owner's token. Choose another.", ops.Owner.Name)
	}
	if strings.HasPrefix(fold(name), SignedInPrefix) {
		return fault.Invalid("Names that start with %q are reserved for those who sign in with OAuth. Choose another.", SignedInPrefix)
	}
	known, err := identities.Get(ctx, tx, fold(name))
	switch {
	case err != nil:
		return err
	case known == nil:
		identities.Create(tx, &identity{name})
	case known.Name != name:
		return fault.Conflict("The name %q looks like %q, which is in use. Use that spelling for the same identity, or a clearly different name.", name, known.Name)
	}
	return nil
}
