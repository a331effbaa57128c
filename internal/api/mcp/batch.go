package mcp

import (
	"context"
	"net/http"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/core/fault"
)

const (
	maxBatch = 100
	// errorBytes is more than any error of handleBatch takes, apart from its id.
	errorBytes = 1024
)

// handleBatch runs the messages in order. Every request gets an answer, however late or large the others are.
func (s *Server) handleBatch(ctx context.Context, from peer, text string) answer {
	from.origin.NoWait = true
	var messages []*message
	room := maxReplyBytes
	for _, item := range gjson.Parse(text).ForEach {
		if len(messages) == maxBatch {
			return new(message).refuse(mcp.INVALID_REQUEST, "Invalid Request: Batch must not exceed 100 messages", nil)
		}
		m := split(from, item.Raw)
		messages = append(messages, m)
		room -= errorBytes + payloadSize([]byte(m.id))
	}
	if messages == nil {
		return new(message).refuse(mcp.INVALID_REQUEST, "Invalid Request: Batch must not be empty", nil)
	}
	var body []byte
	for _, m := range messages {
		var reply answer
		switch {
		case m.id != "" && m.method != "" && room < 0:
			reply = m.fail(notStarted("the replies before it filled the batch's 6 MB"))
		case m.id != "" && m.method != "" && ctx.Err() != nil:
			reply = m.fail(notStarted("the batch ran out of time"))
		default:
			reply = s.handleMessage(ctx, m)
			if room -= payloadSize(reply.body); room < 0 && len(reply.body) > errorBytes/2 {
				reply = m.tooLarge()
			}
		}
		if reply.body != nil {
			body = append(append(body, ','), reply.body...)
		}
	}
	if body == nil {
		return answer{status: http.StatusAccepted}
	}
	body[0] = '['
	return answer{http.StatusOK, append(body, ']')}
}

func notStarted(reason string) *fault.Error {
	return fault.Unavailable("This call was not started, because %s. Send it again.", reason).Coded("not_started").Retry(0)
}
