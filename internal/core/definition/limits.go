package definition

import "time"

// MaxSourceBytes is the most that a workflow file, a profile or a context file may hold.
const MaxSourceBytes = 1 << 20

// Limits on files.
const (
	maxNesting       = 100
	maxExpandedBytes = 8 << 20 // with aliases and step templates written out
	maxIncludedBytes = 4 << 20 // profiles and context files together
	maxSteps         = 5000
	maxNameBytes     = 200
	maxDiagnostics   = 200 // errors and warnings, each
	maxExpressions   = 1000
	maxFilters       = 20
	maxInputDepth    = 10
	maxInputEntries  = 500
	maxSubschemas    = 5000
	maxPointerBytes  = 4096 // of the path to a subschema
)

// Limits on settings. maxRepeats timeouts plus as many waits still fit a time.Duration.
const (
	maxRepeats       = 1000
	maxSeconds       = 30 * 24 * 60 * 60
	maxGateSeconds   = 3650 * 24 * 60 * 60
	maxCount         = 1_000_000
	maxWorkerSeconds = 14 * 60
)

// Limits on a run's values.
const (
	maxRenderedBytes = 2 << 20
	maxViolations    = 100
	maxValueNesting  = 200
	maxSchemaTime    = 2 * time.Second
	maxPatternTime   = 250 * time.Millisecond
)
