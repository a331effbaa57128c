package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/testkit/awstest"
	"github.com/stepwell/stepwell/test/e2e/rig"
)

// BenchmarkReferenceRun drives whole runs through `stepwell serve`, which syncs each commit to disk.
func BenchmarkReferenceRun(b *testing.B) {
	for _, clients := range []int{1, 16} {
		b.Run(fmt.Sprint("clients=", clients), func(b *testing.B) {
			hub := rig.Serve(b)
			hub.Register(b, referenceDir)
			agent := rig.Agent{Hub: hub, Answer: referenceAnswer}
			agent.Complete(b, reference, referenceParams)

			var begun atomic.Int64
			group, ctx := errgroup.WithContext(b.Context())
			b.ResetTimer()
			for range clients {
				group.Go(func() error {
					for begun.Add(1) <= int64(b.N) {
						reply, err := agent.Start(ctx, reference, referenceParams)
						if err == nil {
							_, err = agent.Follow(ctx, reply)
						}
						if err != nil {
							return err
						}
					}
					return nil
				})
			}
			must(b, group.Wait())
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "runs/s")
		})
	}
}

// BenchmarkAPIStart times the API function from exec to its first reply, in turn with an empty
// function on the same libraries, and reports the medians.
func BenchmarkAPIStart(b *testing.B) {
	api, empty := awstest.Binary(b, "functions/api"), awstest.Binary(b, "test/e2e/testdata/empty")
	// Both get the GOGC that the template gives the API function.
	env := append(awstest.Start(b).Env(), "GOGC=200", fmt.Sprintf("STEPWELL_TOKEN_SHA256=%x", sha256.Sum256([]byte(rig.Token))))
	for _, request := range []struct{ name, message string }{
		{"initialize", `"method":"initialize","params":` + rig.Initialize},
		{"tools_list", `"method":"tools/list"`},
	} {
		b.Run(request.name, func(b *testing.B) {
			event := jsonx.Must(events.APIGatewayV2HTTPRequest{
				RawPath: "/mcp", Body: `{"jsonrpc":"2.0","id":1,` + request.message + `}`,
				Headers: map[string]string{
					"host": "localhost", "authorization": "Bearer " + rig.Token,
					"content-type": "application/json", "accept": "application/json, text/event-stream",
				},
				RequestContext: events.APIGatewayV2HTTPRequestContext{
					Stage: "$default", HTTP: events.APIGatewayV2HTTPRequestContextHTTPDescription{Method: http.MethodPost},
				},
			})
			var apiTimes, emptyTimes []time.Duration
			for b.Loop() {
				apiTimes = append(apiTimes, coldStart(b, api, env, event))
				emptyTimes = append(emptyTimes, coldStart(b, empty, env, event))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(medianMS(apiTimes), "api-ms")
			b.ReportMetric(medianMS(emptyTimes), "empty-ms")
			b.ReportMetric(medianMS(apiTimes)/medianMS(emptyTimes), "ratio")
			b.ReportMetric(megabytes(b, api), "api-MB")
			b.ReportMetric(megabytes(b, empty), "empty-MB")
		})
	}
}

// coldStart plays Lambda's runtime API for one event, since the emulator's own start takes
// longer than the function's.
func coldStart(b *testing.B, binary string, env []string, event []byte) time.Duration {
	var (
		reply   []byte
		replied time.Time
	)
	done := make(chan struct{})
	runtime := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.Header().Set("Lambda-Runtime-Aws-Request-Id", "1")
			w.Header().Set("Lambda-Runtime-Deadline-Ms", fmt.Sprint(time.Now().Add(time.Minute).UnixMilli()))
			_, _ = w.Write(event) // A failure shows as a reply that never comes.
			return
		}
		reply, _ = io.ReadAll(r.Body) // A reply cut short fails the check below.
		replied = time.Now()
		close(done)
		<-r.Context().Done() // Left unanswered, the function asks for no second event.
	}))
	defer runtime.Close()

	function := exec.Command(binary)
	function.Env = append(slices.Clip(env), "AWS_LAMBDA_RUNTIME_API="+strings.TrimPrefix(runtime.URL, "http://"))
	began := time.Now()
	must(b, function.Start())
	defer func() {
		must(b, function.Process.Kill())
		_ = function.Wait() // It reports the signal.
	}()
	await(b, done, "the first reply")
	if !gjson.GetBytes(reply, "body.@fromstr.result").IsObject() {
		b.Fatalf("%s replied %s", binary, reply)
	}
	return replied.Sub(began)
}

func medianMS(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

func megabytes(b *testing.B, file string) float64 {
	info, err := os.Stat(file)
	must(b, err)
	return float64(info.Size()) / 1e6
}
