package app_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/pb33f/libopenapi"
	validator "github.com/pb33f/libopenapi-validator"
	"github.com/pb33f/libopenapi-validator/errors"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/testkit"
)

func report(t *testing.T, what string, problems []*errors.ValidationError) {
	t.Helper()
	for _, problem := range problems {
		t.Errorf("%s: %.1000v", what, problem)
	}
}

func TestRealCallsFitTheOpenAPIDocument(t *testing.T) {
	first := newWorld(t)
	_, document := first.REST(t, testkit.OwnerToken, "GET", "/openapi.json", nil)
	if document.Get("openapi").Str != "3.1.0" || document.Get("servers.0.url").Str != first.URL {
		t.Fatalf("the document starts %.200s", document.Raw)
	}
	parsed, err := libopenapi.NewDocument([]byte(document.Raw))
	if err != nil {
		t.Fatal(err)
	}
	check, errs := validator.NewValidator(parsed)
	if errs != nil {
		t.Fatal(errs)
	}
	_, problems := check.ValidateDocument()
	report(t, "the document", problems)

	// The validator renders schemas in place.
	var checking sync.Mutex
	eachOperation(t, func(t *testing.T, w *world, op *ops.Operation) {
		if !strings.Contains(document.Raw, `"operationId":"`+op.Name+`"`) {
			t.Fatal("it is not described")
		}
		exchange := func(token string, args jsonx.Raw, wantSuccess bool) {
			path, body, header := restRequest(op, args)
			response, text, err := w.Send(t.Context(), token, op.Method, path, body, header...)
			if err != nil {
				t.Fatal(err)
			}
			checking.Lock()
			defer checking.Unlock()
			request := response.Request
			request.Body, response.Body = io.NopCloser(strings.NewReader(body)), io.NopCloser(bytes.NewReader(text))
			if wantSuccess {
				if !succeeded(response.StatusCode) {
					t.Fatalf("%s %s: %s %s", op.Method, path, response.Status, text)
				}
				if body == "" {
					request.Body = http.NoBody
					request.Header.Del("Content-Type")
				}
				_, problems := check.ValidateHttpRequestSync(request)
				report(t, "the request", problems)
			}
			_, problems := check.ValidateHttpResponse(request, response.Response)
			report(t, "the reply with "+response.Status, problems)
		}
		// With every kind of record present, lists have rows to check.
		if !op.Writes() {
			w.fill(t, "$gate $draft $schedule $artifact $token $secret $bundle")
		}
		args := w.sample(t, op)
		reader, _ := w.mint(t, withScope("read"))
		exchange(testkit.OwnerToken, args, true)
		exchange("", args, false)
		exchange(reader, args, false)
		for _, match := range pathParameter.FindAllStringSubmatch(op.Path, 1) {
			exchange(testkit.OwnerToken, jsonx.Set(args, match[1], jsonx.Must("missing")), false)
		}
	})
}
