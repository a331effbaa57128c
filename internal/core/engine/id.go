package engine

import (
	"encoding/binary"

	"github.com/google/uuid"
)

// A question's id is its run's id with the question's number worked in, so the
// id alone finds the run, with no index to write or to lag. The number takes
// the 14 bits after the variant, which are zero in a run's id; the last six
// bytes are scrambled by it so that the two ids do not look alike.
const (
	numberMask = 1<<14 - 1
	scramble   = 0x9e3779b97f4b
)

// RunID makes a run's id from a fresh UUID.
func RunID(id uuid.UUID) string {
	id[8], id[9] = 0x80, 0
	return id.String()
}

// RunOf returns the id of the run that a question's id would belong to.
func RunOf(questionID string) (runID string, ok bool) {
	id, err := uuid.Parse(questionID)
	n := uint64(binary.BigEndian.Uint16(id[8:]) & numberMask)
	return toggle(id, n), err == nil && n != 0
}

func questionID(runID string, n int) string {
	id, _ := uuid.Parse(runID) // RunID made it.
	return toggle(id, uint64(n))
}

// toggle is its own inverse.
func toggle(id uuid.UUID, n uint64) string {
	binary.BigEndian.PutUint64(id[8:], binary.BigEndian.Uint64(id[8:])^(n&numberMask)<<48^n*scramble&(1<<48-1))
	return id.String()
}
