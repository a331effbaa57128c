package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

const (
	mediaJSON = "application/vnd.github+json"

	pageSize = 100
	maxPages = 100
)

// at returns an address under the call's repository. The path holds no user's text.
func (c *call) at(format string, number int) *url.URL {
	return c.base.JoinPath("/repos", c.repo, fmt.Sprintf(format, number))
}

// send makes one request and returns its reply if that is a success.
func (c *call) send(ctx context.Context, method string, address *url.URL, accept string, body jsonx.Raw) (*httpcall.Reply, error) {
	header := http.Header{"Accept": {accept}, "X-Github-Api-Version": {"2022-11-28"}}
	if c.token != "" {
		header.Set("Authorization", "Bearer "+c.token)
	}
	reply, err := httpcall.Do(ctx, httpcall.Request{Label: c.label, Method: method, URL: address, Header: header, Body: body, Write: c.write})
	if err != nil || reply.Status/100 == 2 {
		return reply, err
	}
	reason := c.scrub(gjson.GetBytes(reply.Body, "message").Str)
	if isRateLimit(reply, reason) {
		return nil, reply.RateLimited(rateLimitWait(reply))
	}
	if reply.Status == http.StatusNotFound {
		reason = "not found in " + c.repo + ", or the token cannot see it"
	}
	return nil, reply.Err(reason)
}

// scrub makes GitHub's own words safe to show.
func (c *call) scrub(message string) string {
	if c.token == "" {
		return message
	}
	return strings.ReplaceAll(message, c.token, "[token]")
}

// isRateLimit tells a limit from a lack of permission: both may be a 403. See
// https://docs.github.com/rest/using-the-rest-api/rate-limits-for-the-rest-api
func isRateLimit(reply *httpcall.Reply, reason string) bool {
	if reply.Status != http.StatusForbidden {
		return reply.Status == http.StatusTooManyRequests
	}
	return reply.RetryAfter() > 0 || isSpent(reply) || namesRateLimit(reason)
}

func namesRateLimit(message string) bool {
	return strings.Contains(strings.ToLower(message), "rate limit")
}

func isSpent(reply *httpcall.Reply) bool { return reply.Header.Get("X-Ratelimit-Remaining") == "0" }

// rateLimitWait is the longest wait that the headers ask for, or else the
// minute that GitHub asks for when they name none.
func rateLimitWait(reply *httpcall.Reply) time.Duration {
	wait := reply.RetryAfter()
	if reset, err := strconv.ParseInt(reply.Header.Get("X-Ratelimit-Reset"), 10, 64); err == nil && isSpent(reply) {
		wait = max(wait, reply.Until(time.Unix(reset, 0)))
	}
	if wait == 0 {
		return time.Minute
	}
	return wait
}

func (c *call) decode(reply *httpcall.Reply, into any) error {
	if jsonx.Unmarshal(reply.Body, into) != nil {
		return httpcall.Invalid(c.label, "the reply is not what GitHub's API sends. Check base_url")
	}
	return nil
}

// exchange sends a body, or nil, and decodes the reply.
func (c *call) exchange(ctx context.Context, method string, address *url.URL, body jsonx.Raw, into any) error {
	reply, err := c.send(ctx, method, address, mediaJSON, body)
	if err != nil {
		return err
	}
	return c.decode(reply, into)
}

// relay returns GitHub's reply as the step's output.
func (c *call) relay(ctx context.Context, method string, address *url.URL, body jsonx.Raw) (jsonx.Raw, error) {
	var output jsonx.Raw
	if err := c.exchange(ctx, method, address, body, &output); err != nil {
		return nil, err
	}
	return jsonx.Marshal(output)
}

// list returns every page of a list. Size says how much text an item adds to
// the output, so that a list too large to return is given up early.
func list[T any](ctx context.Context, c *call, address *url.URL, size func(T) int) ([]T, error) {
	address.RawQuery = "per_page=" + strconv.Itoa(pageSize)
	var all []T
	total := 0
	for range maxPages {
		reply, err := c.send(ctx, http.MethodGet, address, mediaJSON, nil)
		if err != nil {
			return nil, err
		}
		var page []T
		if err := c.decode(reply, &page); err != nil {
			return nil, err
		}
		for _, item := range page {
			total += size(item)
		}
		if total > adapter.MaxReplyBytes {
			return nil, httpcall.TooLarge(c.label)
		}
		all = append(all, page...)
		next := reply.NextPage()
		if next == "" {
			return all, nil
		}
		if address, err = address.Parse(next); err != nil || !httpcall.SameOrigin(address, c.base) {
			return nil, httpcall.Invalid(c.label, "the next page is on another host, which must not get the token. Set base_url to the address that GitHub gives itself")
		}
	}
	return nil, httpcall.Invalid(c.label, fmt.Sprintf("the list is over the limit of %d pages", maxPages))
}
