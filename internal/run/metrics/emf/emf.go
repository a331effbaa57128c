// Package emf sends figures to CloudWatch through a function's log, in the embedded metric format:
// https://docs.aws.amazon.com/AmazonCloudWatch/latest/monitoring/CloudWatch_Embedded_Metric_Format_Specification.html
//
// CloudWatch bills each byte of the log, and each metric for each hour in which
// it is sent. So figures ride on the next line that is logged anyway, have no
// dimensions, and are not sent when there is nothing to tell.
package emf

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/stepwell/stepwell/internal/core/stamp"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/approvals"
	"github.com/stepwell/stepwell/internal/run/metrics"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// maxValues is the format's limit on one metric's values in one line.
const maxValues = 100

// metric is a MetricDefinition of the format.
type metric struct {
	Name string
	Unit string `json:",omitzero"`
}

type directive struct {
	Namespace  string
	Dimensions [1][0]string
	Metrics    []metric
}

type metadata struct {
	Timestamp         int64
	CloudWatchMetrics [1]directive
}

// series is a metric's values that have yet to be logged.
type series struct {
	metric
	values []int64
}

// Log is a function's log, and the figures that wait for its next line.
type Log struct {
	namespace string
	clock     stamp.Clock
	mu        sync.Mutex
	pending   []series
}

// New makes a Log, and the logger that writes its lines to out.
func New(out io.Writer, namespace string, clock stamp.Clock) (*Log, *slog.Logger) {
	l := &Log{namespace: namespace, clock: clock}
	return l, slog.New(carrier{slog.NewJSONHandler(out, &slog.HandlerOptions{ReplaceAttr: omitUsual}), l})
}

// usual is what a line is taken to say when it says nothing.
var usual = map[string]string{slog.LevelKey: "INFO", slog.MessageKey: "call", "outcome": "ok"}

// omitUsual saves the bytes that the figures take. CloudWatch has each line's time already.
func omitUsual(_ []string, a slog.Attr) slog.Attr {
	if value, has := usual[a.Key]; a.Key == slog.TimeKey || has && a.Value.String() == value {
		return slog.Attr{}
	}
	return a
}

// Record implements metrics.Sink.
func (l *Log) Record(s metrics.Sample) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.Started {
		l.count("RunsStarted", 1)
	}
	switch s.Ended {
	case "":
	case run.Succeeded:
		l.count("RunsSucceeded", 1)
	case run.Cancelled:
		l.count("RunsCancelled", 1)
	default:
		l.count("RunsFailed", 1)
	}
	for _, a := range s.Attempts {
		if a.Performed { // A caller's answers would put a header on every call's line.
			l.measure(metric{"StepDuration", "Milliseconds"}, a.Took.Milliseconds())
		}
	}
	if s.Due {
		l.measure(metric{"Lateness", "Milliseconds"}, s.Late.Milliseconds())
	}
	for _, u := range s.Usage {
		l.count("ModelTokens", u.TotalTokens)
	}
}

func (l *Log) series(m metric) *series {
	for i := range l.pending {
		if l.pending[i].metric == m {
			return &l.pending[i]
		}
	}
	l.pending = append(l.pending, series{metric: m})
	return &l.pending[len(l.pending)-1]
}

func (l *Log) measure(m metric, value int64) {
	s := l.series(m)
	s.values = append(s.values, value)
}

func (l *Log) count(name string, n int64) {
	if s := l.series(metric{Name: name}); s.values == nil {
		s.values = []int64{n}
	} else {
		s.values[0] += n
	}
}

// Gates is for the scheduler to call each minute. Every fifth minute it notes the open gates, if one
// is under an hour old. Older ones are noted for one hour a day, so that a hub which only waits stays cheap.
func (l *Log) Gates(ctx context.Context, db *store.DB) error {
	tx, now := db.Begin(), l.clock()
	if now.Std().Minute()%5 != 0 {
		return nil
	}
	last, err := approvals.LastOpened(ctx, tx)
	if err != nil || last == 0 || now.Sub(last) > time.Hour && now.Std().Hour() != 0 {
		return err
	}
	backlog, err := approvals.ReadBacklog(ctx, tx, now)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.measure(metric{Name: "GatesOpen"}, int64(backlog.Open))
	l.measure(metric{"OldestGateAge", "Seconds"}, int64(backlog.Oldest.Seconds()))
	return nil
}

// Flush logs the figures that no line has carried, with the context's logger, which must stem from l's.
// An invocation ends with it, since Lambda may never run the process again.
func (l *Log) Flush(ctx context.Context) {
	l.mu.Lock()
	lines := 0
	for _, s := range l.pending {
		lines = max(lines, (len(s.values)+maxValues-1)/maxValues)
	}
	l.mu.Unlock()
	for range lines {
		ops.Logger(ctx).InfoContext(ctx, "metrics")
	}
}

// take removes as many of the pending figures as one line may hold, and returns them as its members.
func (l *Log) take() (members []slog.Attr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) == 0 {
		return nil
	}
	d := directive{Namespace: l.namespace}
	var left []series
	for _, s := range l.pending {
		d.Metrics = append(d.Metrics, s.metric)
		n := min(len(s.values), maxValues)
		if n == 1 {
			members = append(members, slog.Int64(s.Name, s.values[0]))
		} else {
			members = append(members, slog.Any(s.Name, s.values[:n]))
		}
		if n < len(s.values) {
			left = append(left, series{s.metric, s.values[n:]})
		}
	}
	l.pending = left
	return append(members, slog.Any("_aws", metadata{int64(l.clock()), [1]directive{d}}))
}

// carrier adds the pending figures to each line. The format wants them at the
// root, so a line inside a group, which WithGroup leaves to the plain handler, carries none.
type carrier struct {
	slog.Handler
	log *Log
}

func (c carrier) Handle(ctx context.Context, r slog.Record) error {
	if members := c.log.take(); members != nil {
		r = r.Clone()
		r.AddAttrs(members...)
	}
	return c.Handler.Handle(ctx, r)
}

func (c carrier) WithAttrs(attrs []slog.Attr) slog.Handler {
	return carrier{c.Handler.WithAttrs(attrs), c.log}
}
