package ops

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/stepwell/stepwell/internal/core/fault"
)

// Write sends a whole HTTP reply.
func Write(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // A client that has gone cannot be told.
}

// WriteJSON is Write for JSON.
func WriteJSON(w http.ResponseWriter, status int, body []byte) {
	Write(w, status, "application/json", body)
}

// WriteFault sends a refusal, and says when to try again if that may help.
func WriteFault(w http.ResponseWriter, err *fault.Error) {
	failure := *err
	// A failure that only the step protocol words has no status of its own.
	failure.Status = cmp.Or(failure.Status, http.StatusBadRequest)
	if failure.Retryable {
		w.Header().Set("Retry-After", strconv.FormatInt(max(1, (failure.RetryAfterMs+999)/1000), 10))
	}
	WriteJSON(w, failure.Status, ErrorBody(&failure))
}
