package awstest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit/awsmodeltest"
)

// handlerPrefix starts the names of the functions that the stack's HandlerFunctionArns allows.
const handlerPrefix = "handler-"

func functionARN(name string) string {
	if strings.HasPrefix(name, "arn:") {
		return name
	}
	return fmt.Sprintf("arn:aws:lambda:%s:%s:function:%s", region, account, name)
}

// HandlerFunction makes answer serve Lambda's Invoke for a function that the stack may call, and returns its ARN.
func (s *Stack) HandlerFunction(name string, answer http.HandlerFunc) string {
	arn := functionARN(handlerPrefix + name)
	s.handlers.Store(arn, answer)
	return arn
}

// serveInvoke answers the named function's Invoke requests, and leaves the others to next.
func (s *Stack) serveInvoke(t testing.TB, caller string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rest, isLambda := strings.CutPrefix(r.URL.Path, "/2015-03-31/functions/")
		name, isInvoke := strings.CutSuffix(rest, "/invocations")
		if !isLambda || !isInvoke {
			next.ServeHTTP(w, r)
			return
		}
		s.record(caller, Call{"Invoke", []Permission{{"lambda:InvokeFunction", functionARN(name)}}})
		answer, _ := s.handlers.LoadOrStore(functionARN(name), http.HandlerFunc(noSuchFunction))
		awsmodeltest.Guard(t, answer.(http.HandlerFunc)).ServeHTTP(w, r)
	})
}

func noSuchFunction(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("X-Amzn-Errortype", "ResourceNotFoundException")
	http.Error(w, `{"Type":"User","Message":"Function not found"}`, http.StatusNotFound)
}
