package github

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/stepwell/stepwell/internal/connect/adapter"
)

// call is one operation on one repository.
type call struct {
	*service
	label  string
	write  bool
	repo   string
	params gjson.Result
}

func newCall(s *service, req adapter.Request) (*call, error) {
	c := &call{service: s, label: "github " + req.Operation, write: !s.ReadOnly(req), params: gjson.ParseBytes(req.Params)}
	c.repo = c.params.Get("repo").Str
	if !isRepo(c.repo) {
		return nil, c.needs("repo", "owner/name")
	}
	return c, nil
}

func isRepo(repo string) bool {
	owner, name, _ := strings.Cut(repo, "/")
	return isName(owner) && isName(name)
}

func isName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return name != "" && name != "." && name != ".." && strings.Trim(name, allowed) == ""
}

// number returns the first of the named params that is set. Digits in a string
// count, since that is how command lines and webhooks often send them.
func (c *call) number(names ...string) (int, error) {
	for _, name := range names {
		param := c.params.Get(name)
		if param.Type == gjson.Null {
			continue
		}
		n, err := strconv.ParseInt(param.String(), 10, 32)
		if err != nil || n < 1 {
			return 0, c.needs(name, "a whole number above 0")
		}
		return int(n), nil
	}
	return 0, c.needs(strings.Join(names, " or "), "a whole number above 0")
}

func (c *call) text(name string) (string, error) {
	param := c.params.Get(name)
	if param.Type != gjson.String {
		return "", c.needs(name, "text")
	}
	return param.Str, nil
}

func (c *call) needs(name, shape string) error {
	return adapter.BadParams("%s needs the param %s, as %s. Check the step's input_map and the run's params.", c.label, name, shape)
}
