package providers

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/stepwell/stepwell/internal/connect/model"
)

func TestAnUnsubscribedModelNamesItsActivation(t *testing.T) {
	for message, want := range map[string]bool{
		"Model access is denied: not authorized to perform aws-marketplace:Subscribe": true,
		"Model use case details have not been submitted for this account.":            true,
		"Not authorized to perform bedrock:InvokeModel":                               false,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Amzn-Errortype", "AccessDeniedException")
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(w, `{"message":%q}`, message)
		}))
		t.Cleanup(server.Close)
		cfg := aws.Config{Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
		_, err := newBedrock(&model.Choice{ID: "model", URL: server.URL}, cfg).Complete(t.Context(), model.Request{MaxTokens: 1})
		if got := fmt.Sprint(err); !strings.Contains(got, message) || strings.Contains(got, "one-time activation") != want {
			t.Errorf("got %s", got)
		}
	}
}
