package providers_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/model"
	"github.com/stepwell/stepwell/internal/connect/model/providers"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit/modeltest"
)

var question = model.Request{
	System: "Be brief.", Schema: jsonx.Raw(`{"required":["a"]}`), MaxTokens: 50_000,
	Messages: []model.Message{{Role: model.User, Text: "one"}, {Role: model.Assistant, Text: "two"}, {Role: model.User, Text: "three"}},
}

func each(t *testing.T, test func(t *testing.T, provider string)) {
	modeltest.SetAWSIdentity(t)
	for _, provider := range modeltest.Providers {
		t.Run(provider, func(t *testing.T) { test(t, provider) })
	}
}

const id = "arn:aws:bedrock:us-east-1:000000000000:inference-profile/vendor.model-v1:0"

func connect(provider, url, key string) model.Client {
	if provider == model.OpenAI {
		url += "/v1"
	}
	return providers.For(&model.Choice{Provider: provider, ID: id, URL: url})(key)
}

func failure(t *testing.T, client model.Client) *model.Error {
	t.Helper()
	_, err := client.Complete(t.Context(), question)
	e, ok := errors.AsType[*model.Error](err)
	if !ok {
		t.Fatalf("the error is %v", err)
	}
	return e
}

func TestAConversation(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		server := modeltest.New(t)
		server.Script(modeltest.Turn{Text: "four", PromptTokens: 7, CompletionTokens: 2, CutOff: true})
		reply, err := connect(provider, server.URL, modeltest.Key).Complete(t.Context(), question)
		if want := (model.Reply{Text: "four", CutOff: true, Usage: model.Usage{PromptTokens: 7, CompletionTokens: 2}}); err != nil || reply != want {
			t.Fatalf("got %+v, %v", reply, err)
		}
		sent := server.Requests()[0]
		want := []modeltest.Message{{Role: "user", Text: "one"}, {Role: "assistant", Text: "two"}, {Role: "user", Text: "three"}}
		if sent.Model != id || sent.MaxTokens != question.MaxTokens || sent.System != question.Instructions() || !slices.Equal(sent.Messages, want) {
			t.Errorf("sent %+v", sent)
		}
	})
}

func TestRefusalsAreToldApartAndNeverRepeated(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		kinds := map[modeltest.Trouble]model.Kind{
			modeltest.RateLimited: model.RateLimited, modeltest.Overloaded: model.Unavailable,
			modeltest.NoCredit: model.NoCredit, modeltest.NoQuota: model.NoQuota, modeltest.BadKey: model.Denied,
		}
		if provider == model.Bedrock {
			kinds[modeltest.NoCredit] = model.NoQuota
		}
		server := modeltest.New(t)
		client := connect(provider, server.URL, modeltest.Key)
		for trouble, kind := range kinds {
			server.Script(modeltest.Turn{Trouble: trouble, RetryAfter: 7})
			if e := failure(t, client); e.Kind != kind || e.RetryAfter != 7*time.Second || strings.Contains(e.Message, modeltest.Key) {
				t.Errorf("trouble %d gave %+v", trouble, *e)
			}
		}
		if n := len(server.Requests()); n != len(kinds) {
			t.Errorf("%d requests were sent", n)
		}
	})
}

func serve(t *testing.T, handler func(body gjson.Result, r *http.Request) (status int, reply string)) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status, reply := handler(gjson.ParseBytes(body), r)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	return server
}

func TestServersThatAreNoModel(t *testing.T) {
	each(t, func(t *testing.T, provider string) {
		for _, c := range []struct {
			status int
			body   string
			want   model.Kind
		}{{200, "<html>", model.Rejected}, {200, "{}", model.Rejected}, {200, "null", model.Rejected}, {502, "<html>", model.Unavailable}} {
			server := serve(t, func(gjson.Result, *http.Request) (int, string) { return c.status, c.body })
			if e := failure(t, connect(provider, server.URL, "")); e.Kind != c.want {
				t.Errorf("%+v gave %+v", c, *e)
			}
		}
		hangsUp := serve(t, func(gjson.Result, *http.Request) (int, string) { panic(http.ErrAbortHandler) })
		if e := failure(t, connect(provider, hangsUp.URL, "")); e.Kind != model.Unreachable {
			t.Errorf("a dropped connection gave %+v", *e)
		}
	})
}

func TestTheKeyFollowsNoRedirect(t *testing.T) {
	elsewhere := modeltest.New(t)
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL+"/v1/messages", http.StatusTemporaryRedirect))
	defer server.Close()
	if e := failure(t, connect(model.Anthropic, server.URL, modeltest.Key)); e.Kind != model.Rejected || len(elsewhere.Requests()) > 0 {
		t.Errorf("got %+v", *e)
	}
}

func TestCompatibleServers(t *testing.T) {
	for _, limit := range []string{"max_tokens", "max_completion_tokens"} {
		server := serve(t, func(body gjson.Result, r *http.Request) (int, string) {
			if body.Get(limit).Int() != question.MaxTokens || len(body.Map()) != 3 || r.Header.Get("Authorization") != "" {
				return http.StatusBadRequest, `{"error":{"message":"Unsupported parameter. Use '` + limit + `' instead."}}`
			}
			return http.StatusOK, `{"choices":[{"message":{"content":"a reply without usage"}}]}`
		})
		reply, err := connect(model.OpenAI, server.URL, "").Complete(t.Context(), question)
		if err != nil || reply.Text != "a reply without usage" || reply.Usage.PromptTokens == 0 || reply.Usage.CompletionTokens == 0 {
			t.Errorf("with %s: %+v, %v", limit, reply, err)
		}
	}
}
