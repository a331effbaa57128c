package protocol

import (
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Report is how a task ended: with an error, an abort, or an output.
type Report struct {
	Ref
	Output  jsonx.Raw `json:"output,omitzero" type:"any"`
	Warning string    `json:"warning,omitzero"`
	Abort   string    `json:"abort,omitzero" doc:"A handler's reason to stop the run"`
	Error   *Failure  `json:"error,omitzero"`
	Commit  string    `json:"commit,omitzero" doc:"What the step pushed to the run's branch"`
	Parcel  bool      `json:"parcel,omitzero" doc:"The claim had a parcel, which can now be deleted"`
}

// Failure is why an attempt failed.
type Failure struct {
	Code         string    `json:"code,omitzero"`
	Message      string    `json:"message"`
	Details      jsonx.Raw `json:"details,omitzero"`
	Retryable    bool      `json:"retryable,omitzero"`
	RetryAfterMs int64     `json:"retryAfterMs,omitzero" min:"0" max:"2592000000"`
}

// Receipt answers a call about a claim.
type Receipt struct {
	// Accepted is false when the claim has ended; the call then changed nothing.
	Accepted bool `json:"accepted"`
}

// Usage is what one call to a model used. Cost is in millionths of a dollar.
type Usage struct {
	Provider         string `json:"provider,omitzero" max:"80"`
	Model            string `json:"model,omitzero" max:"200"`
	PromptTokens     int64  `json:"promptTokens,omitzero" min:"0" max:"1000000000000"`
	CompletionTokens int64  `json:"completionTokens,omitzero" min:"0" max:"1000000000000"`
	TotalTokens      int64  `json:"totalTokens,omitzero" min:"0" max:"1000000000000" doc:"Their sum by default"`
	CostMicros       *int64 `json:"costMicros,omitzero" min:"0" max:"1000000000000"`
	RequestID        string `json:"requestId,omitzero" max:"200" doc:"A repeat is not counted"`
}

// UsageRecord is Usage under a claim.
type UsageRecord struct {
	Ref
	Usage
}

// LogLines is output of a claimed task. With no lines, it only asks whether the claim holds.
type LogLines struct {
	Ref
	Lines []string `json:"lines,omitempty"`
}
