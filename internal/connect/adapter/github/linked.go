package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/stepwell/stepwell/internal/connect/adapter"
	"github.com/stepwell/stepwell/internal/connect/httpcall"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
)

// Only the GraphQL API knows which issues a pull request closes.
const linkedQuery = `query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      closingIssuesReferences(first: 100) {
        pageInfo { hasNextPage }
        nodes { number repository { nameWithOwner } }
      }
    }
  }
}`

type linkedRequest struct {
	Query     string          `json:"query"`
	Variables linkedVariables `json:"variables"`
}

type linkedVariables struct {
	Owner  string `json:"owner"`
	Name   string `json:"name"`
	Number int    `json:"number"`
}

type linkedReply struct {
	Data struct {
		Repository struct {
			PullRequest struct {
				Links *links `json:"closingIssuesReferences"`
			} `json:"pullRequest"`
		} `json:"repository"`
	} `json:"data"`
	Errors []struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	} `json:"errors"`
}

type links struct {
	PageInfo struct {
		HasNextPage bool `json:"hasNextPage"`
	} `json:"pageInfo"`
	Nodes []struct {
		Number     int `json:"number"`
		Repository struct {
			Name string `json:"nameWithOwner"`
		} `json:"repository"`
	} `json:"nodes"`
}

// linkedIssues returns each issue as get_issue would.
func (c *call) linkedIssues(ctx context.Context) (jsonx.Raw, error) {
	found, err := c.links(ctx)
	if err != nil {
		return nil, err
	}
	if found.PageInfo.HasNextPage {
		return nil, httpcall.Invalid(c.label, fmt.Sprintf("the pull request closes more than the limit of %d issues", pageSize))
	}
	issues := make([]jsonx.Raw, len(found.Nodes))
	total := 0
	for i, node := range found.Nodes {
		home := *c
		if home.repo = node.Repository.Name; !isRepo(home.repo) {
			return nil, httpcall.Invalid(c.label, "a linked issue is hidden. Give the token access to that issue's repository")
		}
		if issues[i], err = home.relay(ctx, http.MethodGet, home.at("issues/%d", node.Number), nil); err != nil {
			return nil, err
		}
		if total += len(issues[i]); total > adapter.MaxReplyBytes {
			return nil, httpcall.TooLarge(c.label)
		}
	}
	return jsonx.Marshal(issues)
}

func (c *call) links(ctx context.Context) (*links, error) {
	number, err := c.number("pr_number")
	if err != nil {
		return nil, err
	}
	if c.token == "" {
		return nil, adapter.BadConfig("github", "get_linked_issues needs auth.token, even for a public repository")
	}
	owner, name, _ := strings.Cut(c.repo, "/")
	reply, err := c.send(ctx, http.MethodPost, c.graphQL(), mediaJSON, jsonx.Must(linkedRequest{linkedQuery, linkedVariables{owner, name, number}}))
	if err != nil {
		return nil, err
	}
	var result linkedReply
	if err := c.decode(reply, &result); err != nil {
		return nil, err
	}
	// GraphQL reports failures, rate limits among them, with status 200.
	if len(result.Errors) > 0 {
		first := result.Errors[0]
		if strings.HasPrefix(first.Type, "RATE_LIMIT") || namesRateLimit(first.Message) {
			return nil, reply.RateLimited(rateLimitWait(reply))
		}
		return nil, fault.New(http.StatusBadGateway, "SERVICE_HTTP_4XX",
			"%s: GitHub refused the query (%.500s). Check the step's params and what the token may see.", c.label, c.scrub(first.Message))
	}
	found := result.Data.Repository.PullRequest.Links
	if found == nil {
		return nil, httpcall.Invalid(c.label, "the reply holds no pull request. Check base_url")
	}
	return found, nil
}

// graphQL returns the endpoint, which Enterprise Server keeps beside /api/v3.
func (c *call) graphQL() *url.URL {
	if strings.HasSuffix(strings.TrimSuffix(c.base.Path, "/"), "/api/v3") {
		return c.base.JoinPath("../graphql")
	}
	return c.base.JoinPath("/graphql")
}
