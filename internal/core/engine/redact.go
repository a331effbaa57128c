package engine

import (
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func (t *Turn) redact(raw jsonx.Raw) jsonx.Raw {
	if raw == nil {
		return nil
	}
	clean, err := t.world.Redact(raw)
	if err != nil {
		t.fail(err)
		return raw
	}
	return clean
}

func (t *Turn) redactText(texts ...*string) {
	for _, text := range texts {
		if *text != "" {
			t.fail(jsonx.Unmarshal(t.redact(jsonx.Must(*text)), text))
		}
	}
}

// scrub takes secrets out of the free text of an event, before it is hashed or
// stored. Values have passed through Keep, which does the same for them.
func (t *Turn) scrub(e *Event) {
	switch {
	case e.Started != nil:
		t.redactText(&e.Started.Key, &e.Started.Origin.Label)
	case e.Ended != nil:
		t.redactText(&e.Ended.Reason)
	case e.Blocked != nil:
		t.redactText(&e.Blocked.Message)
	case e.Produced != nil:
		t.redactText(&e.Produced.Warning)
	case e.Failed != nil:
		e.Failed.Error = t.scrubbed(e.Failed.Error)
	case e.Voted != nil:
		t.redactText(&e.Voted.Note, &e.Voted.Comment)
	case e.Decided != nil:
		t.redactText(&e.Decided.Note, &e.Decided.Comment)
	case e.Paused != nil:
		t.redactText(&e.Paused.Message)
	case e.Noted != nil:
		t.redactText(&e.Noted.Message)
		e.Noted.Data = t.redact(e.Noted.Data)
	}
}

// Redacted returns JSON that holds no secret, for storing outside the journal.
func (t *Turn) Redacted(raw jsonx.Raw) jsonx.Raw { return t.redact(raw) }

// scrubbed returns a copy of err that holds no secret.
func (t *Turn) scrubbed(err *fault.Error) *fault.Error {
	clean := *err
	t.redactText(&clean.Message)
	clean.Details = t.redact(clean.Details)
	return &clean
}
