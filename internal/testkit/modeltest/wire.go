package modeltest

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// wire is one provider's format.
type wire struct {
	provider, route string
	authorized      func(http.Header) bool
	answer          func(turn Turn, text, model jsonx.Raw) string
	refusals        map[Trouble]refusal
	refuse          func(header http.Header, r refusal, message jsonx.Raw) string
}

type refusal struct {
	status              int
	kind, code, message string
}

func (t Turn) stop(whole, cutOff, declined string) string {
	if t.Declined {
		return declined
	}
	if t.CutOff {
		return cutOff
	}
	return whole
}

var anthropic = wire{
	provider: "anthropic", route: "POST /v1/messages",
	authorized: func(h http.Header) bool { return h.Get("X-Api-Key") == Key && h.Get("Anthropic-Version") != "" },
	answer: func(t Turn, text, model jsonx.Raw) string {
		return fmt.Sprintf(`{"id":"msg_1","type":"message","role":"assistant","model":%s,"content":[{"type":"thinking","thinking":"Hm.","signature":"c2ln"},`+
			`{"type":"text","text":%s}],"stop_reason":%q,"stop_sequence":null,"usage":{"input_tokens":%d,"output_tokens":%d}}`,
			model, text, t.stop("end_turn", "max_tokens", "refusal"), t.PromptTokens, t.CompletionTokens)
	},
	refusals: map[Trouble]refusal{
		RateLimited: {429, "rate_limit_error", "", "This request would exceed your rate limit."},
		Overloaded:  {529, "overloaded_error", "", "Overloaded"},
		NoCredit:    {400, "invalid_request_error", "", "Your credit balance is too low to access the Anthropic API."},
		NoQuota:     {429, "rate_limit_error", "enforced_spend_limit_reached", "Your organization has reached its monthly cap."},
		BadKey:      {401, "authentication_error", "", "invalid x-api-key"},
	},
	refuse: func(_ http.Header, r refusal, message jsonx.Raw) string {
		details := ""
		if r.code != "" {
			details = fmt.Sprintf(`,"details":{"error_code":%q}`, r.code)
		}
		return fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":%s%s},"request_id":"req_1"}`, r.kind, message, details)
	},
}

var openai = wire{
	provider: "openai", route: "POST /v1/chat/completions",
	authorized: func(h http.Header) bool { return h.Get("Authorization") == "Bearer "+Key },
	answer: func(t Turn, text, model jsonx.Raw) string {
		return fmt.Sprintf(`{"id":"chatcmpl-1","object":"chat.completion","created":1,"model":%s,"choices":[{"index":0,"message":{"role":"assistant",%s},`+
			`"finish_reason":%q}],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`,
			model, cmp.Or(t.Message, `"content":`+string(text)), t.stop("stop", "length", "content_filter"), t.PromptTokens, t.CompletionTokens, t.PromptTokens+t.CompletionTokens)
	},
	refusals: map[Trouble]refusal{
		RateLimited: {429, "requests", "rate_limit_exceeded", "Rate limit reached for requests."},
		Overloaded:  {503, "server_error", "server_is_overloaded", "The model is overloaded."},
		NoCredit:    {429, "insufficient_quota", "credit_balance_exhausted", "You have no credits left."},
		NoQuota:     {429, "insufficient_quota", "insufficient_quota", "You exceeded your current quota."},
		BadKey:      {401, "invalid_request_error", "invalid_api_key", "Incorrect API key provided:"},
	},
	refuse: func(_ http.Header, r refusal, message jsonx.Raw) string {
		return fmt.Sprintf(`{"error":{"message":%s,"type":%q,"param":null,"code":%q}}`, message, r.kind, r.code)
	},
}

var bedrock = wire{
	provider: "bedrock", route: "POST /model/{model}/converse",
	authorized: func(h http.Header) bool { return strings.Contains(h.Get("Authorization"), "/bedrock/aws4_request") },
	answer: func(t Turn, text, _ jsonx.Raw) string {
		return fmt.Sprintf(`{"output":{"message":{"role":"assistant","content":[{"text":%s}]}},"stopReason":%q,`+
			`"usage":{"inputTokens":%d,"outputTokens":%d,"totalTokens":%d},"metrics":{"latencyMs":1}}`,
			text, t.stop("end_turn", "max_tokens", "content_filtered"), t.PromptTokens, t.CompletionTokens, t.PromptTokens+t.CompletionTokens)
	},
	refusals: map[Trouble]refusal{
		RateLimited: {429, "ThrottlingException", "", "Too many requests, please wait before trying again."},
		Overloaded:  {503, "ServiceUnavailableException", "", "Bedrock is unable to process your request."},
		NoCredit:    {400, "ServiceQuotaExceededException", "", "Your request exceeds the service quota for your account."},
		NoQuota:     {429, "ThrottlingException", "", "Too many tokens per day, please wait before trying again."},
		BadKey:      {403, "AccessDeniedException", "", "You don't have access to the model with the specified model ID."},
	},
	refuse: func(h http.Header, r refusal, message jsonx.Raw) string {
		h.Set("X-Amzn-Errortype", r.kind)
		return fmt.Sprintf(`{"message":%s}`, message)
	},
}
