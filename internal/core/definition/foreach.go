package definition

// The limits of a fan-out.
const (
	MaxItems       = 100_000
	maxConcurrency = 1000
)

// ForEach performs its step once for each item of a list.
type ForEach struct {
	In *Operand `json:"in"`
	// As is another name for the root item.
	As string `json:"as,omitzero"`
	// Batch, unless zero, makes each item a list of up to that many.
	Batch       int `json:"batch,omitzero"`
	Concurrency int `json:"concurrency"`
	// Tolerate counts the items that may fail, or with Percent is in hundredths of a percent of them all.
	Tolerate int  `json:"tolerate,omitzero"`
	Percent  bool `json:"percent,omitzero"`
}

// Tolerated returns how many of total items may fail.
func (f *ForEach) Tolerated(total int) int {
	if f.Percent {
		return total * f.Tolerate / 10_000
	}
	return f.Tolerate
}
