// Package awsmodeltest holds values and requests to AWS's own API models, whose lengths,
// ranges, patterns and enumerations no emulator enforces.
//
// The models are botocore's, read from the conda environment that STEPWELL_TEST_AWS_TOOLS
// names. .ci/run installs it.
package awsmodeltest

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stepwell/stepwell/internal/core/jsonx"
)

func tools() string { return os.Getenv("STEPWELL_TEST_AWS_TOOLS") }

// Installed reports whether there are models to check against.
func Installed() bool { return tools() != "" }

// Require skips the test without the models, and returns the Python that has botocore and cfn-lint.
func Require(t testing.TB) (python string) {
	t.Helper()
	if !Installed() {
		t.Skip("STEPWELL_TEST_AWS_TOOLS is not set")
	}
	return filepath.Join(tools(), "bin", "python")
}

// ReadData decodes the last JSON file among the installed Python packages that a pattern matches.
func ReadData(pattern string, into any) error {
	pattern = filepath.Join(tools(), "lib", "python3*", "site-packages", pattern)
	found, _ := filepath.Glob(pattern) // A bad pattern matches nothing.
	if len(found) == 0 {
		return fmt.Errorf("nothing matches %s", pattern)
	}
	text, err := os.ReadFile(found[len(found)-1])
	if err != nil {
		return err
	}
	return jsonx.Unmarshal(text, into)
}

type service struct {
	Metadata struct {
		Protocol string `json:"protocol"`
	} `json:"metadata"`
	Operations map[string]operation `json:"operations"`
	Shapes     map[string]shape     `json:"shapes"`
}

type operation struct {
	HTTP struct {
		Method string `json:"method"`
		URI    string `json:"requestUri"`
	} `json:"http"`
	Input member `json:"input"`
}

type member struct {
	Shape        string `json:"shape"`
	Location     string `json:"location"`
	LocationName string `json:"locationName"`
}

type shape struct {
	Type      string            `json:"type"`
	Min       *float64          `json:"min"`
	Max       *float64          `json:"max"`
	Pattern   string            `json:"pattern"`
	Enum      []string          `json:"enum"`
	Required  []string          `json:"required"`
	Members   map[string]member `json:"members"`
	Member    member            `json:"member"`
	Key       member            `json:"key"`
	Value     member            `json:"value"`
	Payload   string            `json:"payload"`
	Flattened bool              `json:"flattened"`
	Document  bool              `json:"document"`
	Union     bool              `json:"union"`
}

// services maps botocore's name of a service to the function that reads it once.
var services sync.Map

func load(name string) (*service, error) {
	once, _ := services.LoadOrStore(name, sync.OnceValues(func() (*service, error) {
		s := new(service)
		return s, ReadData(filepath.Join("botocore", "data", name, "*", "service-2.json"), s)
	}))
	return once.(func() (*service, error))()
}

// Input lists what an operation's model refuses in its decoded JSON input. As in a template,
// a member's first letter may have either case, and a number or a boolean may be text.
func Input(serviceName, operation string, input any) []string {
	s, err := load(serviceName)
	if err != nil {
		return []string{err.Error()}
	}
	return s.check(operation, input)
}
