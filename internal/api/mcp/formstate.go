package mcp

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"time"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
)

// formLifetime is how long a person has to answer a form.
const formLifetime = 30 * time.Minute

// Forms signs the state that a client holds while a person answers a form, so that any process can take the answer.
type Forms struct {
	// Key returns the same secret for a purpose in every process.
	Key   func(ctx context.Context, purpose string) ([]byte, error)
	Clock stamp.Clock
}

// decision is the arguments of decidingTool.
type decision struct {
	RunID      string    `json:"run_id"`
	GateID     string    `json:"gate_id"`
	ClaimToken string    `json:"claim_token,omitzero"`
	Choice     string    `json:"choice,omitzero"`
	Comment    string    `json:"comment,omitzero"`
	Values     jsonx.Raw `json:"values,omitzero"`
	Output     jsonx.Raw `json:"output,omitzero"`
}

type formState struct {
	About     decision   `json:"about"`
	ExpiresAt stamp.Time `json:"expiresAt"`
}

func (f *Forms) seal(ctx context.Context, m *message, about decision) (string, error) {
	payload := jsonx.Must(formState{about, f.Clock().Add(formLifetime)})
	signature, err := f.sign(ctx, m, payload)
	return base64.RawURLEncoding.EncodeToString(slices.Concat(signature, payload)), err
}

func (f *Forms) open(ctx context.Context, m *message, sealed string) (decision, error) {
	refuse := func(why string) (decision, error) {
		return decision{}, fault.Invalid("requestState %s, so nothing was decided. Call %s again without it.", why, m.tool).Coded(ops.CodeInvalidArguments)
	}
	data, err := base64.RawURLEncoding.DecodeString(sealed)
	if err != nil || len(data) < sha256.Size {
		return refuse("is damaged")
	}
	signature, payload := data[:sha256.Size], data[sha256.Size:]
	expected, err := f.sign(ctx, m, payload)
	if err != nil {
		ops.Logger(ctx).ErrorContext(ctx, "a form's state could not be checked", "error", err)
		return decision{}, fault.Unavailable("The form's answer could not be checked. Send it again.").Retry(0)
	}
	var state formState
	switch {
	case !hmac.Equal(signature, expected) || jsonx.Unmarshal(payload, &state) != nil:
		return refuse("is not from this caller's call with these arguments")
	case state.ExpiresAt <= f.Clock():
		return refuse("has expired")
	}
	return state.About, nil
}

// sign binds a payload to the caller and to the call's arguments, however they are spaced or ordered.
func (f *Forms) sign(ctx context.Context, m *message, payload []byte) ([]byte, error) {
	key, err := f.Key(ctx, "gate form")
	if err != nil {
		return nil, err
	}
	arguments := m.arguments.Clone()
	if arguments.Canonicalize() != nil {
		arguments = m.arguments
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(jsonx.Must([][]byte{[]byte(m.origin.Caller.ID), arguments, payload}))
	return mac.Sum(nil), nil
}
