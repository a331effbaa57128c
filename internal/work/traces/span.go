package traces

import (
	"regexp"

	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/core/traceparent"
)

// Span is a stretch of a run. It holds names from the workflow and words of the engine, and never a run's values.
type Span struct {
	ID, Parent traceparent.Header
	Name       string
	Start, End stamp.Time
	// Calls marks an attempt that the worker or a runner made.
	Calls bool
	// Status is how it ended, and Error, if it failed, the code.
	Status, Error string
	Attributes    []Attribute
}

// Attribute has a Number unless it has a Text.
type Attribute struct {
	Key, Text string
	Number    int
}

func (s *Span) text(key, value string) *Span {
	if value != "" {
		s.Attributes = append(s.Attributes, Attribute{Key: "stepwell." + key, Text: value})
	}
	return s
}

func (s *Span) number(key string, value int) *Span {
	s.Attributes = append(s.Attributes, Attribute{Key: "stepwell." + key, Number: value})
	return s
}

var codeForm = regexp.MustCompile(`^[A-Za-z]\w{0,63}$`)

// codeOf is all that a span says of an error, whose message may quote anything. So may a runner's code.
func codeOf(err *fault.Error) string {
	if err == nil || !codeForm.MatchString(err.Code) {
		return "_OTHER"
	}
	return err.Code
}
