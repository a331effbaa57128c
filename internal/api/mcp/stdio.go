package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/ops"
)

// maxInFlight bounds memory: past it, input waits in the pipe.
const maxInFlight = 64

// ServeStdio answers one message or batch a line, concurrently, so replies may
// come in any order. When in ends or ctx is cancelled, it answers what is in
// flight and returns nil.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer, origin ops.Origin, toolsets []string) error {
	if err := s.checkToolsets(toolsets); err != nil {
		return err
	}
	reading, stop := context.WithCancel(ctx)
	defer stop()
	lines := make(chan line)
	go readLines(reading, in, lines)

	var (
		inFlight          sync.WaitGroup
		slots             = make(chan struct{}, maxInFlight)
		writing           sync.Mutex
		readErr, writeErr error
	)
	ended := make(chan struct{})
	client := &session{ended: ended, waiting: map[string]chan gjson.Result{}, send: func(message []byte) {
		writing.Lock()
		defer writing.Unlock()
		if _, err := out.Write(append(bytes.ToValidUTF8(message, []byte("\uFFFD")), '\n')); err != nil {
			writeErr = fmt.Errorf("write a reply: %w", err)
			stop()
		}
	}}
	for readErr == nil {
		var next line
		select {
		case next = <-lines:
			readErr = next.err
		case <-reading.Done():
			readErr = io.EOF
		}
		if client.takes(next.text) {
			continue
		}
		slots <- struct{}{}
		inFlight.Go(func() {
			defer func() { <-slots }()
			if reply := s.handleLine(ctx, peer{origin: origin, toolsets: toolsets, session: client}, next); reply != nil {
				client.send(reply)
			}
		})
	}
	close(ended)
	inFlight.Wait()
	if errors.Is(readErr, io.EOF) {
		return writeErr
	}
	return fmt.Errorf("read a message: %w", readErr)
}

func (s *Server) handleLine(ctx context.Context, from peer, next line) []byte {
	switch {
	case len(next.text) > ops.MaxRequestBytes:
		// Most clients write the id early, and without it they would wait for ever.
		id := split(from, string(next.text)).id
		if !isJSON([]byte(id)) {
			id = ""
		}
		return rpcError(id, mcp.INVALID_REQUEST, "Request too large: a line may hold at most 1 MiB. Send less in one call.", nil)
	case len(bytes.TrimSpace(next.text)) == 0:
		return nil
	case !isJSON(next.text):
		return rpcError("", mcp.PARSE_ERROR, "Parse error: each line must be one JSON value in UTF-8.", nil)
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout())
	defer cancel()
	return s.handle(ctx, from, next.text).body
}

// line is a line without its end, cut short soon after the limit. The last one carries the reader's error.
type line struct {
	text []byte
	err  error
}

func readLines(ctx context.Context, in io.Reader, lines chan<- line) {
	reader := bufio.NewReaderSize(in, 64<<10)
	for {
		var next line
		for more := true; more; {
			var part []byte
			if part, more, next.err = reader.ReadLine(); len(next.text) <= ops.MaxRequestBytes {
				next.text = append(next.text, part...)
			}
		}
		select {
		case lines <- next:
		case <-ctx.Done():
			return
		}
		if next.err != nil {
			return
		}
	}
}
