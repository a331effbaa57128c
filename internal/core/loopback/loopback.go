// Package loopback says which addresses stay on this machine, where a token or
// a secret may travel without TLS. It resolves no name.
package loopback

import (
	"net/netip"
	"net/url"
)

// Host reports whether host, which has no port, is "localhost" or a loopback address.
func Host(host string) bool {
	address, _ := netip.ParseAddr(host) // A name gives the zero address, which is not loopback.
	return host == "localhost" || address.IsLoopback()
}

// HTTP reports whether u is plain HTTP to this machine.
func HTTP(u *url.URL) bool { return u.Scheme == "http" && Host(u.Hostname()) }

// OrTLS reports whether u names a host and no password, and is HTTPS or plain HTTP to this machine.
func OrTLS(u *url.URL) bool {
	return u.Hostname() != "" && u.User == nil && (u.Scheme == "https" || HTTP(u))
}
