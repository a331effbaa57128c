//go:build unix

package httpcall

import (
	"net"
	"testing"
)

func TestAHangUpIsSeenWithoutReading(t *testing.T) {
	s := serveCounted(t, "plain")
	conn, err := net.Dial("tcp", s.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if hungUp(conn) {
		t.Error("an open connection counts as closed")
	}
	s.Close()
	if _, err := conn.Read(make([]byte, 1)); err == nil || !hungUp(conn) {
		t.Errorf("a closed connection counts as open: %v", err)
	}
}
