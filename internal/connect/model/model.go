// Package model is the port to language models. It links no SDK, so the API
// function may import it; its subpackages do, and only app/work imports those.
package model

import (
	"context"
	"strings"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Client asks one model. It never repeats a call that was turned away: waiting is its caller's business.
type Client interface {
	// Complete fails with an *Error.
	Complete(ctx context.Context, req Request) (Reply, error)
}

// Role is who said a Message.
type Role string

// A conversation starts and ends with the User.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// Message is one turn of a conversation. Its Text is not blank.
type Message struct {
	Role Role
	Text string
}

// Request is a conversation for the model to continue.
type Request struct {
	System   string
	Messages []Message
	// Schema, if set, asks for a JSON object that fits it. The caller checks that it does.
	Schema jsonx.Raw
	// MaxTokens limits the reply, and is at least 1.
	MaxTokens int64
}

// Instructions is System with the Schema spelled out. The providers' own
// structured-output modes each take only a part of JSON Schema, so none is used.
func (r Request) Instructions() string {
	if r.Schema == nil {
		return r.System
	}
	return strings.TrimSpace(r.System + "\n\nReply with one JSON object and nothing else. It must fit this JSON Schema:\n" + string(r.Schema))
}

// Reply is what the model said.
type Reply struct {
	Text string
	// CutOff says that the model ran out of tokens before its end.
	CutOff bool
	// Declined says that the model would not answer, or a filter stopped it. Text holds any words that it gave.
	Declined bool
	Usage    Usage
}

// Usage counts one call's tokens. CompletionTokens include the model's reasoning.
type Usage struct{ PromptTokens, CompletionTokens int64 }

const fence = "```"

// JSON returns the value in the reply, which may follow a <think> block or stand in a code fence.
func (r Reply) JSON() (value jsonx.Raw, err error) {
	text := strings.TrimSpace(r.Text)
	if strings.HasPrefix(text, "<think>") {
		_, text, _ = strings.Cut(text, "</think>")
	}
	if err = jsonx.Unmarshal([]byte(text), &value); err == nil {
		return value, nil
	}
	_, fenced, _ := strings.Cut(text, fence)
	if end := strings.LastIndex(fenced, fence); end >= 0 {
		err = jsonx.Unmarshal([]byte(strings.TrimPrefix(fenced[:end], "json")), &value)
	}
	if err != nil {
		return nil, err
	}
	return value, nil
}
