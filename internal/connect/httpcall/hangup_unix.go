//go:build unix

package httpcall

import (
	"errors"
	"net"
	"syscall"
)

// hungUp reports whether an idle connection is closed, or has something to read, which can only be a goodbye.
func hungUp(conn net.Conn) (gone bool) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return true
	}
	// Go's sockets never block.
	err = raw.Control(func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		gone = !errors.Is(err, syscall.EAGAIN)
	})
	return gone || err != nil
}
