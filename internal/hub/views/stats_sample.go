package views

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/journal"
)

const (
	// sampleRuns are drawn from all runs. A rare failure would seldom be among them, so up to sampleFailed failed ones are read too.
	sampleRuns   = 100
	sampleFailed = 20
	// A journal is read up to runEntries or runBytes, and no more are opened past sampleBytes.
	runEntries  = 500
	runBytes    = 1 << 20
	sampleBytes = 8 << 20
	entryPage   = 100
	rankedSteps = 5
)

type sampleSize struct {
	Runs int `json:"runs"`
	// MoreFailed runs count only towards MostFailed.
	MoreFailed int `json:"moreFailed,omitzero"`
	// Cut counts the journals that were not read to their end.
	Cut int `json:"cut,omitzero"`
}

type slowStep struct {
	Step string `json:"step"`
	spread
}

type failingStep struct {
	Step string `json:"step"`
	// Failures are final. Setbacks are attempts that were lost or made again, and items that failed.
	Failures int `json:"failures"`
	Setbacks int `json:"setbacks"`
}

type refusedStep struct {
	Step string `json:"step"`
	// BySchema counts answers that did not fit, and ByPeople refusals and requests for rework at the step's gate.
	BySchema int `json:"bySchema"`
	ByPeople int `json:"byPeople"`
}

// sampled is what only journals tell.
type sampled struct {
	Sample sampleSize `json:"sample"`
	// WaitingForPeople is of the runs that waited at all.
	WaitingForPeople *spread `json:"waitingForPeople,omitzero"`
	// CostPerRunMicros is the mean, with that of children.
	CostPerRunMicros int64         `json:"costPerRunMicros"`
	Slowest          []slowStep    `json:"slowestSteps"`
	MostFailed       []failingStep `json:"mostFailedSteps"`
	MostRefused      []refusedStep `json:"mostRefusedSteps"`
}

// survey gathers the courses of the sampled runs.
type survey struct {
	size  sampleSize
	cost  int64
	steps stepRecords
	// waits has each run's wait for people, by the date of its creation.
	waits map[string][]int64
}

func (s *Service) sample(ctx context.Context, call *ops.Call, runs []*run.Summary) (*survey, error) {
	// The order of a hash is the same on each call, and follows no rhythm that the runs may have.
	lots := make(map[*run.Summary]uint32, len(runs))
	for _, r := range runs {
		lots[r] = crc32.ChecksumIEEE([]byte(r.ID))
	}
	drawn := slices.SortedStableFunc(slices.Values(runs), func(a, b *run.Summary) int { return cmp.Compare(lots[a], lots[b]) })
	seen, bytes := &survey{steps: stepRecords{}, waits: map[string][]int64{}}, 0
	defer func() { call.RunID = "" }() // The call is about none of the runs that it opens.
	for _, summary := range drawn {
		extra := seen.size.Runs == sampleRuns
		if bytes >= sampleBytes || seen.size.MoreFailed == sampleFailed {
			break
		}
		if extra && !summary.Status.Failure() {
			continue
		}
		t, err := s.retrace(ctx, call, summary.ID)
		if err != nil {
			return nil, err
		}
		if t != nil {
			bytes += t.bytes
			seen.add(t, extra)
		}
	}
	return seen, nil
}

// retrace reads a run's journal. It returns nil for a run that has been purged.
func (s *Service) retrace(ctx context.Context, call *ops.Call, id string) (*course, error) {
	r, err := s.Runs.Find(ctx, call, id)
	if r == nil {
		return nil, err
	}
	t := newCourse(r, call.Now)
	for record, err := range journal.Records(ctx, call.Tx, id, 0, entryPage) {
		if errors.Is(err, journal.ErrNotFound) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		t.follow(record.Entry)
		t.bytes += len(record.Raw) + len(record.Checkpoint.JSON)
		if t.whole = record.Entry.Seq == r.State.Seq; t.whole || record.Entry.Seq+1 == runEntries || t.bytes >= runBytes {
			break
		}
	}
	t.finish()
	return t, nil
}

func (v *survey) add(t *course, onlyFailures bool) {
	if !t.whole {
		v.size.Cut++
	}
	for name, one := range t.steps {
		all := v.steps.of(name)
		all.failures, all.setbacks = all.failures+one.failures, all.setbacks+one.setbacks
		if !onlyFailures {
			all.took, all.bySchema, all.byPeople = append(all.took, one.took...), all.bySchema+one.bySchema, all.byPeople+one.byPeople
		}
	}
	if onlyFailures {
		v.size.MoreFailed++
		return
	}
	v.size.Runs++
	v.cost += engine.TotalUsage(t.run.State.Usage).CostMicros
	if date := dateOf(t.run.State.CreatedAt); len(t.waits) > 0 {
		v.waits[date] = append(v.waits[date], t.waited())
	}
}

func (v *survey) sum() sampled {
	out := sampled{Sample: v.size, CostPerRunMicros: v.cost / int64(max(1, v.size.Runs))}
	var waits []int64
	for _, day := range v.waits {
		waits = append(waits, day...)
	}
	out.WaitingForPeople = spreadOf(waits)
	for name, step := range v.steps {
		if took := spreadOf(step.took); took != nil && took.MaxMs > 0 {
			out.Slowest = append(out.Slowest, slowStep{name, *took})
		}
		if step.failures+step.setbacks > 0 {
			out.MostFailed = append(out.MostFailed, failingStep{name, step.failures, step.setbacks})
		}
		if step.bySchema+step.byPeople > 0 {
			out.MostRefused = append(out.MostRefused, refusedStep{name, step.bySchema, step.byPeople})
		}
	}
	out.Slowest = ranked(out.Slowest, func(a, b slowStep) int {
		return cmp.Or(cmp.Compare(b.MedianMs, a.MedianMs), cmp.Compare(b.MaxMs, a.MaxMs), cmp.Compare(a.Step, b.Step))
	})
	out.MostFailed = ranked(out.MostFailed, func(a, b failingStep) int {
		return cmp.Or(b.Failures-a.Failures, b.Setbacks-a.Setbacks, cmp.Compare(a.Step, b.Step))
	})
	out.MostRefused = ranked(out.MostRefused, func(a, b refusedStep) int {
		return cmp.Or(b.BySchema+b.ByPeople-a.BySchema-a.ByPeople, cmp.Compare(a.Step, b.Step))
	})
	return out
}

func ranked[T any](steps []T, order func(a, b T) int) []T {
	slices.SortFunc(steps, order)
	return steps[:min(len(steps), rankedSteps)]
}
