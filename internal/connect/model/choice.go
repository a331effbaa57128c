package model

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The providers.
const (
	Anthropic = "anthropic"
	Bedrock   = "bedrock"
	OpenAI    = "openai"
)

// DefaultMaxTokens limits one answer unless the operator says otherwise.
const DefaultMaxTokens = 8192

// Choice is the model that the operator chose.
type Choice struct {
	Provider, ID string
	// URL replaces the provider's own address, unless it is empty.
	URL string
	// Price is nil when it is unknown.
	Price *Price
	// MaxTokens limits one answer.
	MaxTokens int64
}

// Parse reads "provider:id", and fills in the list price and DefaultMaxTokens.
func Parse(text string) (*Choice, error) {
	provider, id, _ := strings.Cut(text, ":")
	if !slices.Contains([]string{Anthropic, Bedrock, OpenAI}, provider) || id == "" || strings.ContainsAny(id, " \t\n") {
		return nil, errors.New("set it to bedrock:ID, anthropic:ID or openai:ID")
	}
	return &Choice{Provider: provider, ID: id, Price: listPrice(text), MaxTokens: DefaultMaxTokens}, nil
}

func (c *Choice) String() string { return c.Provider + ":" + c.ID }

// KeyName names the secret that holds the API key. It is empty for Bedrock, which goes by IAM.
func (c *Choice) KeyName() string {
	if c.Provider == Bedrock {
		return ""
	}
	return strings.ToUpper(c.Provider) + "_API_KEY"
}

// NeedsKey is false for Bedrock, and for a server of the operator's own, which may take none.
func (c *Choice) NeedsKey() bool { return c.KeyName() != "" && c.URL == "" }

// Price is in dollars for a million tokens, which is millionths of a dollar for one.
type Price struct{ Prompt, Completion float64 }

const highestPrice = 10_000

// ParsePrice reads "prompt,completion".
func ParsePrice(text string) (*Price, error) {
	var p Price
	prompt, completion, _ := strings.Cut(text, ",")
	for into, text := range map[*float64]string{&p.Prompt: prompt, &p.Completion: completion} {
		n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || math.IsNaN(n) || n < 0 || n > highestPrice {
			return nil, errors.New("set it to the dollars for a million prompt tokens and for a million completion tokens, such as 3,15")
		}
		*into = n
	}
	return &p, nil
}

// Cost is in millionths of a dollar, rounded up.
func (p *Price) Cost(u Usage) int64 {
	// Without this allowance, 30 tokens at 0.1 would round up to 4.
	const floatError = 1e-6
	return int64(math.Ceil(float64(u.PromptTokens)*p.Prompt + float64(u.CompletionTokens)*p.Completion - floatError))
}

// listPrice knows no Bedrock model, since those prices differ by region and by inference profile.
func listPrice(choice string) *Price {
	switch choice {
	case "anthropic:claude-fable-5-1":
		return &Price{10, 50}
	case "anthropic:claude-opus-5", "anthropic:claude-opus-4-5", "anthropic:claude-opus-4-5-20251101":
		return &Price{5, 25}
	case "anthropic:claude-opus-5-5":
		return &Price{4, 20}
	case "anthropic:claude-sonnet-5", "anthropic:claude-sonnet-5-5":
		return &Price{2, 10}
	case "anthropic:claude-haiku-4-5", "anthropic:claude-haiku-4-5-20251001":
		return &Price{1, 5}
	case "openai:gpt-5":
		return &Price{1.25, 10}
	case "openai:gpt-5-mini":
		return &Price{0.25, 2}
	default:
		return nil
	}
}
