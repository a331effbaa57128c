package simulation

import (
	"net/http"
	"strings"
)

const (
	scopesHold = "a caller does only what its scopes allow"
	answered   = "a sound request is served"
)

// checkReply: the hub refuses what the caller may not do. It refuses anything else only because the
// run has moved on, or the request was bad, and fails only while something is wrong.
func (w *world) checkReply(req *request, args []byte, r reply) {
	late := r.status == http.StatusConflict || r.status < http.StatusBadRequest
	bad := r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity
	switch {
	case r.done() && req.forbidden:
		w.fail(scopesHold, "%s, with %v, was served %s %s", req.by.name, req.by.scopes, req.tool, args)
	case r.done(), late:
	case r.again && req.stormy:
	case r.status == http.StatusForbidden && req.forbidden:
		w.seen["refused for want of authority"]++
	case bad && holdsSecret(args) && strings.Contains(r.text, secretName):
		w.seen["refused for holding a secret"]++
	case bad && req.invalid:
	default:
		w.fail(answered, "%s by %s got %d %s: %s", req.tool, req.by.name, r.status, r.text, args)
	}
}
