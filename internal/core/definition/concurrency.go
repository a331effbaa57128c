package definition

// Concurrency limits how many of a workflow's runs are under way at once.
type Concurrency struct {
	// Key tells apart the runs that are counted together. Without one, all are.
	Key    *Operand `json:"key,omitzero"`
	Limit  int      `json:"limit"`
	OnFull string   `json:"on_full"`
}

// The values of Concurrency.OnFull.
const (
	FullQueue  = "queue"
	FullSkip   = "skip"
	FullCancel = "cancel_previous"
)
