package testkit

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// REST sends a request to a path such as "/api/runs?limit=5". An empty token sends none. body
// is JSON text (a string), nil, or a value to encode; header holds names and values in turn.
// A reply that is not JSON comes as a string, and a redirect is not followed.
func (h *Hub) REST(t testing.TB, token, method, path string, body any, header ...string) (status int, reply Reply) {
	t.Helper()
	response, text, err := h.Send(t.Context(), token, method, path, body, header...)
	Must(t, err)
	if response.Header.Get("Content-Type") != "application/json" {
		return response.StatusCode, JSON(t, jsonx.Must(string(text)))
	}
	return response.StatusCode, JSON(t, text)
}

// Response is a response whose body is read and closed.
type Response struct{ *http.Response }

// Send is REST for other goroutines, and for a look at the headers.
func (h *Hub) Send(ctx context.Context, token, method, path string, body any, header ...string) (Response, []byte, error) {
	var data []byte
	if text, ok := body.(string); ok {
		data = []byte(text)
	} else if body != nil {
		data = jsonx.Must(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, h.URL+path, bytes.NewReader(data))
	if err != nil {
		return Response{}, nil, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := h.server.Client().Transport.RoundTrip(request)
	if err != nil {
		return Response{}, nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return Response{response}, text, err
}
