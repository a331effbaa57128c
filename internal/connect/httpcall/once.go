package httpcall

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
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
	host string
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
	d.host = req.URL.Host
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
	stale := info.Reused && !stillOpen(d.host, conn, info.IdleTime)
	if d.sound.Store(!stale); stale {
		_ = conn.Close()
	}
}

// Some servers hang up after each reply, and do not say that they will. So until a host has been seen to keep a
// connection open, one must outlast its reply by probation. If it does not, the host gets new ones for the time of distrust.
const (
	probation = 20 * time.Millisecond
	distrust  = time.Minute
)

// keepers holds the hosts whose last reused connection was open, and closers until when the others are distrusted.
// Only admins' configs name hosts, so there are few.
var keepers, closers sync.Map

// stillOpen asks the kernel, which on a busy machine knows well before net/http does.
func stillOpen(host string, conn net.Conn, idle time.Duration) bool {
	if _, known := keepers.Load(host); known {
		gone := hungUp(conn)
		if gone {
			keepers.Delete(host)
		}
		return !gone
	}
	distrusted := func() bool {
		until, ok := closers.Load(host)
		return ok && time.Now().Before(until.(time.Time))
	}
	if distrusted() {
		return false
	}
	if time.Sleep(probation - idle); hungUp(conn) {
		closers.Store(host, time.Now().Add(distrust))
	}
	if distrusted() {
		return false
	}
	keepers.Store(host, true)
	return true
}
