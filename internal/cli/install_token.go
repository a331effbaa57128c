package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stepwell/stepwell/internal/cli/remotes"
	"github.com/stepwell/stepwell/internal/core/fault"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/ops"
)

// agentRemote returns the name of the saved remote that an agent is to use, and says what rights that gives.
// An agent that could approve would pass its own gates, so it gets a narrower token or none.
// name is empty if the person's own token is not a saved one.
func agentRemote(cmd *cobra.Command, saved *remotes.Config, name string, own remotes.Remote) (string, error) {
	person, err := tokenOf(cmd, own)
	if err != nil {
		return "", err
	}
	if name != "" && !mayApprove(person) {
		tellRights(cmd, name, person)
		return name, nil
	}
	slot, agent, err := agentSlot(cmd, saved, cmp.Or(name, "hub"), own)
	switch {
	case err != nil:
		return "", err
	case agent != nil:
		tellRights(cmd, slot, *agent)
		return slot, nil
	case person.Has(ops.Admin):
		if own.Token, person, err = mintForAgent(cmd, own, person); err != nil {
			return "", err
		}
	case mayApprove(person):
		return "", errors.New("your token can decide gates, so an agent must not have it; ask an admin to run `stepwell token create NAME`, and install with that token in STEPWELL_HUB_TOKEN")
	}
	saved.Remotes[slot] = own
	tellRights(cmd, slot, person)
	return slot, saved.Save()
}

// agentSlot finds the remote that an earlier install saved for this hub, and its token if that
// still serves. Otherwise it returns a name that can be written without losing a working token.
func agentSlot(cmd *cobra.Command, saved *remotes.Config, base string, own remotes.Remote) (string, *ops.Caller, error) {
	for n := 1; ; n++ {
		name := base + "-agent"
		if n > 1 {
			name = fmt.Sprintf("%s-%d", name, n)
		}
		remote, taken := saved.Remotes[name]
		if !taken {
			return name, nil, nil
		}
		if !remote.At(own.URL) {
			continue
		}
		token, err := tokenOf(cmd, remote)
		if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Status == http.StatusUnauthorized {
			return name, nil, nil
		}
		if err != nil || !mayApprove(token) {
			return name, &token, err
		}
	}
}

func mayApprove(token ops.Caller) bool { return token.Has(ops.Admin) || token.Has(ops.Approvals) }

// tokenReply is what whoami and create_token answer.
type tokenReply struct {
	ops.Caller
	Value string `json:"token"`
}

func callForToken(cmd *cobra.Command, remote remotes.Remote, tool string, args any) (token tokenReply, err error) {
	h, err := remoteHub(cmd, "", remote)
	if err != nil {
		return token, err
	}
	defer h.Close()
	reply, err := h.Call(cmd.Context(), tool, args)
	if err != nil {
		return token, err
	}
	err = jsonx.Unmarshal([]byte(reply.Get("token").Raw), &token)
	return token, err
}

func tokenOf(cmd *cobra.Command, remote remotes.Remote) (ops.Caller, error) {
	token, err := callForToken(cmd, remote, "whoami", nil)
	return token.Caller, err
}

func mintForAgent(cmd *cobra.Command, own remotes.Remote, person ops.Caller) (string, ops.Caller, error) {
	token, err := callForToken(cmd, own, "create_token", struct {
		Name   string      `json:"name"`
		Scopes []ops.Scope `json:"scopes"`
	}{fmt.Sprintf("%.70s-agent", person.Name), []ops.Scope{ops.MCP}})
	if err == nil && token.Value == "" {
		err = errors.New("the reply with the agent's token was lost; install again")
	}
	return token.Value, token.Caller, err
}

func tellRights(cmd *cobra.Command, remote string, token ops.Caller) {
	scopes := strings.Trim(fmt.Sprint(token.Scopes), "[]")
	fmt.Fprintln(cmd.ErrOrStderr(), printable(fmt.Sprintf("The agent uses remote %s, as %s (scopes: %s). It cannot decide gates.", remote, token.Name, scopes)))
}
