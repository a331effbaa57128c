package httpcall

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

// writeIdleTime is below the time for which servers keep an idle connection. A write that
// crosses the server's goodbye cannot be told from one that it performed, and fails its step.
const writeIdleTime = 500 * time.Millisecond

// writes is the pool of the requests that carry a dispatch.
//
// When a reused connection dies, net/http sends the request again if it has an Idempotency-Key,
// even if the server has read it. Without one, it gives up even if the connection was dead
// beforehand. So every write is declared replayable, and Proxy, which net/http consults before
// each try, lets it try again only while nothing has been written.
var writes = func() *http.Transport {
	t := newTransport(&net.Dialer{Timeout: dialTimeout}, func(req *http.Request) (*url.URL, error) {
		if d, ok := req.Context().Value(dispatchKey{}).(*dispatch); ok && d.written.Load() {
			return nil, errWritten
		}
		return http.ProxyFromEnvironment(req)
	}, true)
	t.IdleConnTimeout = writeIdleTime
	return t
}()

var errWritten = errors.New("the request has been written once")

type dispatchKey struct{}

// dispatch follows one write to the wire.
type dispatch struct {
	// sound says that the request has an HTTP/1 connection which was open when it got it, and written that it has gone there.
	sound, written atomic.Bool
	// streamed says that it has an HTTP/2 connection, where only the server's refusal of the stream has it sent again.
	streamed atomic.Bool
}

// mayHaveArrived reports whether the service may have got the request.
func (d *dispatch) mayHaveArrived() bool { return d.written.Load() || d.streamed.Load() }

// redirected starts afresh, for a request that the service has sent elsewhere unperformed.
func (d *dispatch) redirected() {
	d.written.Store(false)
	d.streamed.Store(false)
}

// attach returns req as the writes pool needs it.
func (d *dispatch) attach(req *http.Request) *http.Request {
	req = req.WithContext(httptrace.WithClientTrace(context.WithValue(req.Context(), dispatchKey{}, d), &httptrace.ClientTrace{
		GotConn:      d.gotConn,
		WroteHeaders: func() { d.written.Store(d.sound.Load()) },
	}))
	if _, keyed := req.Header["Idempotency-Key"]; !keyed {
		req.Header = req.Header.Clone()
		req.Header["Idempotency-Key"] = nil // It counts, and is not sent.
	}
	return req
}

func (d *dispatch) gotConn(info httptrace.GotConnInfo) {
	conn := info.Conn
	if secure, ok := conn.(*tls.Conn); ok {
		if secure.ConnectionState().NegotiatedProtocol == "h2" {
			d.sound.Store(false)
			d.streamed.Store(true)
			return
		}
		conn = secure.NetConn()
	}
	// On a busy machine, net/http may not yet have noticed what the kernel knows.
	stale := info.Reused && hungUp(conn)
	if d.sound.Store(!stale); stale {
		_ = conn.Close()
	}
}
