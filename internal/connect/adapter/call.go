package adapter

import (
	"net/http"

	"github.com/stepwell/stepwell/internal/core/fault"
)

// The values of Request.Method.
const (
	Fetch  = "fetch"
	Create = "create"
	Update = "update"
	Delete = "delete"
)

// MaxReplyBytes bounds what one call may bring back.
const MaxReplyBytes = 4 << 20

// BadParams refuses a call before anything is sent.
func BadParams(format string, args ...any) *fault.Error {
	return fault.New(http.StatusBadRequest, "ADAPTER_VALIDATION_FAILED", format, args...)
}

// BadConfig refuses an adapter's settings. The message must not quote them.
func BadConfig(use, problem string) *fault.Error {
	return fault.New(http.StatusBadRequest, "ENGINE_ADAPTER_FAILED",
		"The %s adapter's config is wrong: %s. Correct the project file and register the workflow again.", use, problem)
}

// UnknownOperation refuses a request that is none of those offered.
func UnknownOperation(use string, req Request, offered string) *fault.Error {
	return fault.New(http.StatusBadRequest, "ENGINE_ADAPTER_FAILED",
		"The %s adapter has no %s operation %q. Set the step's service_method and operation to one of: %s.",
		use, req.Method, req.Operation, offered)
}
