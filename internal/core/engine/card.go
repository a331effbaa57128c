package engine

import (
	"slices"

	"github.com/stepwell/stepwell/internal/core/stamp"
)

// Card is an approval with a form that a caller made about the run. It is a record
// of its own and moves nothing: the run knows of it only so that its maker can wait for the answer.
type Card struct {
	ID string `json:"id"`
	By string `json:"by"`
	// ClosedAt is zero while the card is pending.
	ClosedAt stamp.Time `json:"closed_at,omitzero"`
}

// cardsKept bounds the state. An older card is still there for get_approval.
const cardsKept = 20

func (s *State) applyCard(r *Card) {
	if r != nil {
		s.Cards = append(slices.DeleteFunc(slices.Clone(s.Cards), func(old *Card) bool { return old.ID == r.ID }), r)
		s.Cards = s.Cards[max(0, len(s.Cards)-cardsKept):]
	}
}
