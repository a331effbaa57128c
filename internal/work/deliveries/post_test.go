package deliveries

import (
	"context"
	"errors"
	"net"
	"net/http"
	"testing"

	"github.com/stepwell/stepwell/internal/connect/httpcall"
)

// The dialer here stands in for the resolver and the network: it puts an address to the guard, and never connects.
func TestOnlyPublicAddressesAreDialled(t *testing.T) {
	for ip, public := range map[string]bool{
		"127.0.0.1": false, "0.0.0.0": false, "10.1.2.3": false, "172.16.0.1": false, "192.168.1.1": false, "169.254.1.1": false,
		"100.64.0.1": false, "224.0.0.1": false, "::1": false, "::": false, "fe80::1%eth0": false, "fd00::1": false,
		"::ffff:10.0.0.1": false, "64:ff9b::a00:1": false, "2002:a00:1::": false, "11.1.1.1": true, "2600::1": true,
	} {
		passed := false
		client := httpcall.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			err := httpcall.PublicDialer.Control("tcp6", net.JoinHostPort(ip, "8443"), nil)
			passed = err == nil
			return nil, errors.Join(err, errors.New("no network"))
		}}}
		err := post{url: "https://receiver.invalid:8443"}.exchange(t.Context(), client, "key")
		if passed != public || err.Retryable != public {
			t.Errorf("%s: passed %v, %+v", ip, passed, err)
		}
	}
	if httpcall.PublicOnly.Proxy != nil {
		t.Error("a proxy would connect unchecked")
	}
}

func TestSlacksVerdict(t *testing.T) {
	for body, again := range map[string]bool{`{"ok":false,"error":"ratelimited"}`: true, `{"ok":false,"error":"not_in_channel"}`: false, `<html>`: false} {
		if err := slackVerdict([]byte(body)); err == nil || err.Retryable != again {
			t.Errorf("%s: %+v", body, err)
		}
	}
}
