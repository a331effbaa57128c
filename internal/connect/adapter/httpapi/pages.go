package httpapi

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/storage/memlimit"
)

const maxPages = 1000

// allPages follows Link from the first reply. It returns one list, whole or not at all, and the last reply.
// A page that is a list adds its items, and any other page itself.
func (s *service) allPages(ctx context.Context, call httpcall.Request, reply answer) (jsonx.Raw, answer, error) {
	list, seen, reserved := jsonx.Raw("["), map[string]bool{}, false
	for call.Accept = nil; ; {
		seen[call.URL.String()] = true
		page, err := reply.value(reply.isJSON(), false)
		if err != nil {
			return nil, reply, err
		}
		if page.Kind() == '[' {
			page = page[1 : len(page)-1]
		}
		if len(page) > 0 {
			list = append(jsonx.AppendComma(list), page...)
		}
		next := reply.NextPage()
		switch {
		case len(list) >= adapter.MaxReplyBytes:
			return nil, reply, httpcall.TooLarge(call.Label)
		case next == "":
			return append(list, ']'), reply, nil
		case len(seen) == maxPages:
			return nil, reply, httpcall.Invalid(call.Label, fmt.Sprintf("the list is over the limit of %d pages. Ask for larger ones", maxPages))
		case len(list) > memlimit.Small && !reserved:
			// Small pages are not counted one by one, and nothing says how many are to come.
			if reserved, err = true, memlimit.Take(ctx, adapter.MaxReplyBytes); err != nil {
				return nil, reply, err
			}
		}
		if call.URL = s.follow(reply.URL, next); call.URL == nil {
			return nil, reply, httpcall.Invalid(call.Label, "the next page is on another origin, which must not get the adapter's credentials. Set base_url to the address that the service gives itself")
		}
		if seen[call.URL.String()] {
			return nil, reply, httpcall.Invalid(call.Label, "the pages link back to one that has been read")
		}
		if reply, err = s.send(ctx, call); err == nil && reply.Status/100 != 2 {
			err = s.failure(reply)
		}
		if err != nil {
			return nil, reply, err
		}
	}
}

// follow returns a link's address with what base_url fixes, or nil if it leaves the service.
func (s *service) follow(from *url.URL, link string) *url.URL {
	to, err := from.Parse(link)
	if err != nil || !httpcall.SameOrigin(to, s.base) {
		return nil
	}
	to.User, to.Fragment = s.base.User, ""
	// The link's own spelling is kept if it can be, as it may be signed.
	for name, fixed := range s.base.Query() {
		if !slices.Equal(to.Query()[name], fixed) {
			to.RawQuery = s.query(to.Query())
		}
	}
	return to
}
