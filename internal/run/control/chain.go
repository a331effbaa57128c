package control

import (
	"context"
	"net/http"

	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/storage/store"
)

// ChainKind is the kind of the errand that starts a chain's next run.
const ChainKind = "chain"

const (
	maxLinks = 20
	// maxChainBytes is small because each run's state holds the links after it.
	maxChainBytes = 32 << 10
)

// link is one run to come. A caller may give its workflow's slug alone.
type link struct {
	Workflow   string    `json:"workflow"`
	Capability string    `json:"capability,omitzero"`
	Input      jsonx.Raw `json:"input,omitzero"`
}

// chain is the Config of a chain's errand.
type chain struct {
	Links []link `json:"links"`
	// Caller asked for the chain, and a link starts only while its token is in force.
	Caller ops.Caller `json:"caller"`
	// Channel and Site are those of its call, so that later runs' links lead to the same place.
	Channel string `json:"channel"`
	run.Site
}

func parseChain(raw jsonx.Raw) (links []link, ok bool) {
	var entries []jsonx.Raw
	if len(raw) > maxChainBytes || jsonx.Unmarshal(raw, &entries) != nil || len(entries) > maxLinks {
		return nil, false
	}
	for _, entry := range entries {
		var l link
		if jsonx.Unmarshal(entry, &l.Workflow) != nil && jsonx.Unmarshal(entry, &l) != nil {
			return nil, false
		}
		if l.Capability != "" {
			l.Workflow, l.Capability = l.Capability, ""
		}
		if l.Workflow == "" || l.Input != nil && l.Input.Kind() != '{' {
			return nil, false
		}
		links = append(links, l)
	}
	return links, true
}

func (s *Service) inspectChain(ctx context.Context, call *ops.Call, req Request, n *Negotiation) error {
	if req.Chain == nil {
		return nil
	}
	links, ok := parseChain(n.Options.Chain)
	if !ok {
		n.Block("chain_invalid", "chain must list at most %d workflows in 32 KiB, each a slug or {workflow, input}.", maxLinks)
	}
	for i, l := range links {
		_, err := s.runs.Runnable(ctx, call, l.Workflow)
		if known := fault.As(err); known != nil && known.Status == http.StatusNotFound {
			n.Block("chain_invalid", "Link %d of the chain cannot run. %s", i+1, known.Message)
		} else if err != nil {
			return err
		}
	}
	n.owe(chain{links, call.Caller, call.Channel, run.SiteOf(call)})
	return nil
}

func (n *Negotiation) owe(c chain) {
	if len(c.Links) > 0 {
		n.Run.Started.FollowUps = append(n.Run.Started.FollowUps, engine.Errand{Kind: ChainKind, Name: c.Links[0].Workflow, OnSuccess: true, Config: jsonx.Must(c)})
	}
}

// Previous is what a link finds as previousRun in its input.
type Previous struct {
	ID            string    `json:"id"`
	Workflow      string    `json:"workflow"`
	Output        jsonx.Raw `json:"output"`
	OutputOmitted []string  `json:"outputOmitted,omitempty"`
}

// Continue starts the next run of the chain in config, an errand's, and returns its id.
// However often it is called, one run follows previous. A link that cannot start is a fault.
func (s *Service) Continue(ctx context.Context, config jsonx.Raw, previous Previous, execution engine.Execution) (runID string, err error) {
	var c chain
	if err := jsonx.Unmarshal(config, &c); err != nil {
		return "", err
	}
	next, id := c.Links[0], "chain/"+previous.ID
	c.Links = c.Links[1:]
	err = s.runs.DB.Update(ctx, func(tx *store.Tx) error {
		if done, err := successors.Get(ctx, tx, id); err != nil || done != nil {
			if done != nil {
				runID = done.RunID
			}
			return err
		}
		caller, active, err := s.Tokens.Caller(ctx, c.Caller)
		if err != nil {
			return err
		}
		if !active {
			return fault.Forbidden("The token %q, which asked for the chain, is revoked or has expired. Start %s with another token.", c.Caller.Name, next.Workflow)
		}
		call := &ops.Call{Origin: ops.Origin{Caller: caller, Channel: c.Channel, BaseURL: c.BaseURL}, Now: s.runs.Clock(), Tx: tx}
		n, err := s.Negotiate(ctx, call, Request{
			ID: next.Workflow, Input: jsonx.Set(next.Input, "previousRun", jsonx.Must(previous)),
			Options: Options{ExecutionMode: execution.Mode, RunnerLocation: execution.Location, RunnerID: execution.RunnerID},
		})
		if err != nil {
			return err
		}
		if !n.Permitted() {
			return n.Refusal()
		}
		last, err := s.runs.Open(ctx, call, previous.ID)
		if err != nil {
			return err
		}
		n.owe(c)
		n.Run.Started.Item = last.State.Item
		n.Run.Started.Origin, n.Run.Started.Parent = engine.Origin{Type: ChainKind, Label: c.Caller.Name}, previous.ID
		r, err := s.runs.Start(ctx, call, n.Run)
		if err != nil {
			return err
		}
		runID = r.State.ID
		successors.Put(tx, &successor{id, runID})
		return nil
	})
	return runID, err
}
