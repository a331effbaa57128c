package httpcall

import "net"

// hungUp leaves it to net/http to notice that a connection is closed.
func hungUp(net.Conn) bool { return false }
