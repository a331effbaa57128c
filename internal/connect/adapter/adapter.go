// Package adapter is the port through which steps call outside services. Each
// subpackage is named after the service that it wraps.
package adapter

import (
	"context"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Request is one attempt at a step's call.
type Request struct {
	// Method is fetch, create, update or delete.
	Method    string
	Operation string
	// Params is a JSON object.
	Params jsonx.Raw
	// Rendered says that Params is a definition.RenderedRequest, which stands for Method and Operation. Only the http adapter is given one.
	Rendered bool
	// IdempotencyKey is the same for every attempt at the step.
	IdempotencyKey string
}

// Adapter calls one service. It is safe for concurrent use.
type Adapter interface {
	// Call returns the step's output, or a *fault.Error with a step protocol
	// code. It repeats no request that may have been performed: the engine owns retries and waits.
	Call(ctx context.Context, req Request) (jsonx.Raw, error)
	// ReadOnly reports whether the call changes nothing, and so is safe to
	// repeat when nobody knows how an attempt ended.
	ReadOnly(req Request) bool
}
