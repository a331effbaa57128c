// Package otlp sends spans as OTLP over HTTP, in protobuf: https://opentelemetry.io/docs/specs/otlp/#otlphttp.
// The API function must not link it.
package otlp

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/work/traces"
)

const maxReplyBytes = 64 << 10

// Collector is a traces.Collector.
type Collector struct {
	traces.Settings
	// Version is Stepwell's.
	Version string
}

// Send makes one request.
func (c Collector) Send(ctx context.Context, spans []*traces.Span) error {
	body, err := c.encode(spans)
	if err != nil {
		return fmt.Errorf("%w: %w", traces.ErrRejected, err)
	}
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.Timeout)
		defer cancel()
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("the endpoint is not a URL")
	}
	req.Header.Set("User-Agent", "stepwell/"+c.Version)
	for name, value := range c.Headers {
		req.Header.Set(name, value)
	}
	if req.Header.Set("Content-Type", "application/x-protobuf"); c.Gzip {
		req.Header.Set("Content-Encoding", "gzip")
	}
	resp, err := httpcall.Client{}.Do(req)
	if err != nil {
		// The outer error quotes the address, which may hold a key.
		return fmt.Errorf("no answer from the endpoint, which must take OTLP over HTTP and not gRPC: %w", errors.Unwrap(err))
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes)) // The status has said what became of the spans.
	var reply collectorpb.ExportTraceServiceResponse
	switch status := resp.StatusCode; {
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%w: %w", traces.ErrRejected, httpcall.StatusError(status))
	case status/100 != 2:
		// A wrong key or path can be mended, so the spans are kept as in an outage.
		return httpcall.StatusError(status)
	case proto.Unmarshal(data, &reply) == nil && reply.GetPartialSuccess().GetRejectedSpans() > 0:
		return fmt.Errorf("%w: %d of %d", traces.ErrRejected, reply.GetPartialSuccess().GetRejectedSpans(), len(spans))
	default:
		return nil
	}
}

func (c Collector) encode(spans []*traces.Span) ([]byte, error) {
	resource := &resourcepb.Resource{}
	for _, key := range slices.Sorted(maps.Keys(c.Resource)) {
		resource.Attributes = append(resource.Attributes, text(key, c.Resource[key]))
	}
	scope := &tracepb.ScopeSpans{Scope: &commonpb.InstrumentationScope{Name: "stepwell", Version: c.Version}}
	for _, s := range spans {
		scope.Spans = append(scope.Spans, span(s))
	}
	body, err := proto.Marshal(&collectorpb.ExportTraceServiceRequest{
		ResourceSpans: []*tracepb.ResourceSpans{{Resource: resource, ScopeSpans: []*tracepb.ScopeSpans{scope}}},
	})
	if err != nil || !c.Gzip {
		return body, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = w.Write(body)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

func span(s *traces.Span) *tracepb.Span {
	out := &tracepb.Span{
		TraceId: s.ID.TraceID(), SpanId: s.ID.SpanID(), ParentSpanId: s.Parent.SpanID(), Name: s.Name, Kind: tracepb.Span_SPAN_KIND_INTERNAL,
		StartTimeUnixNano: uint64(s.Start.Std().UnixNano()), EndTimeUnixNano: uint64(s.End.Std().UnixNano()),
		Attributes: []*commonpb.KeyValue{text("stepwell.status", s.Status)},
	}
	if s.Calls {
		out.Kind = tracepb.Span_SPAN_KIND_CLIENT
	}
	if s.Error != "" {
		out.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR, Message: s.Error}
		out.Attributes = append(out.Attributes, text("error.type", s.Error))
	}
	for _, a := range s.Attributes {
		pair := text(a.Key, a.Text)
		if a.Text == "" {
			pair.Value.Value = &commonpb.AnyValue_IntValue{IntValue: int64(a.Number)}
		}
		out.Attributes = append(out.Attributes, pair)
	}
	return out
}

// text mends bytes that are not UTF-8, for which protobuf would refuse the whole request.
func text(key, value string) *commonpb.KeyValue {
	return &commonpb.KeyValue{Key: key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: strings.ToValidUTF8(value, "\uFFFD")}}}
}
