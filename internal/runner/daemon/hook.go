package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/runner/protocol"
	"github.com/stepwell/stepwell/internal/work/hookprofiles"
)

const defaultHookSeconds = 600

func (c *Config) hookKinds() (kinds []string) {
	if c.Hooks.GitPush {
		kinds = append(kinds, hookprofiles.GitPush)
	}
	if len(c.Hooks.VercelPreview) > 0 {
		kinds = append(kinds, hookprofiles.VercelPreview)
	}
	if len(c.Hooks.Scripts) > 0 {
		kinds = append(kinds, hookprofiles.CustomScript)
	}
	return kinds
}

type hookOutcome struct {
	Status  string `json:"status"`
	Message string `json:"message,omitzero"`
	Branch  string `json:"branch,omitzero"`
	Commit  string `json:"commit,omitzero"`
	URL     string `json:"url,omitzero"`
	// Output is the JSON object that a script printed last.
	Output jsonx.Raw `json:"output,omitzero"`
}

func hookEnded(status, format string, args ...any) hookOutcome {
	return hookOutcome{Status: status, Message: fmt.Sprintf(format, args...)}
}

func (a *attempt) hook(ctx context.Context) hookOutcome {
	hook := a.claim.Hook
	var config hookprofiles.Config
	switch missing := a.missingSecrets(); {
	case !slices.Contains(a.Config.hookKinds(), hook.Kind):
		return hookEnded(run.HookBlocked, "The runner's file allows no %.40q hook.", hook.Kind)
	case missing != "":
		return hookEnded(run.HookConfigRequired, "The hook needs the secret %s. Set it with set_secret.", missing)
	case jsonx.Unmarshal(hook.Config, &config) != nil:
		return hookEnded(run.HookConfigRequired, "The hook's config cannot be read. Save it again with upsert_hook.")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(*cmp.Or(config.TimeoutSeconds, new(defaultHookSeconds)))*time.Second)
	defer cancel()
	switch hook.Kind {
	case hookprofiles.GitPush:
		return a.pushHook(ctx, config)
	case hookprofiles.VercelPreview:
		a.environ = append(a.environ, "VERCEL_PROJECT_ID="+config.Project, "VERCEL_ORG_ID="+config.TeamID)
		printed, outcome := a.hookCommand(ctx, a.Config.Hooks.VercelPreview)
		for word := range strings.FieldsSeq(strings.ToValidUTF8(string(printed), " ")) {
			if strings.HasPrefix(word, "https://") {
				outcome.URL = word
			}
		}
		return outcome
	default:
		return a.scriptHook(ctx, config)
	}
}

// scriptHook runs a profile's command only if the runner's file lists it, word for word.
func (a *attempt) scriptHook(ctx context.Context, config hookprofiles.Config) hookOutcome {
	asked := append(Argv{config.Command}, config.Argv...)
	i := slices.IndexFunc(a.Config.Hooks.Scripts, func(listed Argv) bool { return slices.Equal(a.Config.resolve(listed), asked) })
	switch {
	case i < 0:
		return hookEnded(run.HookBlocked, "hooks.scripts in the runner's file does not list this command with these arguments.")
	case config.Cwd != "" && !a.worksOn(config.Cwd):
		return hookEnded(run.HookBlocked, "The hook's cwd is not the repository that the run worked on. Leave cwd out.")
	}
	printed, outcome := a.hookCommand(ctx, a.Config.Hooks.Scripts[i])
	outcome.Output, _ = lastObject(printed) // The exit code is the result, and a broken object is no output.
	return outcome
}

func (a *attempt) worksOn(root string) bool {
	return a.claim.Repo != "" && a.Config.Repos[a.claim.Repo].Path == filepath.Clean(root)
}

// hookCommand runs a command on the run's work, if it has any, with the hook and the run on standard input.
func (a *attempt) hookCommand(ctx context.Context, argv Argv) (printed []byte, outcome hookOutcome) {
	c := a.claim
	var err error
	if c.Repo != "" {
		_, err = a.checkOut(ctx)
	}
	if err == nil {
		printed, err = a.stdout(ctx, argv, jsonx.Must(struct {
			*protocol.Hook
			RunID    string    `json:"runId"`
			Workflow string    `json:"workflow"`
			Input    jsonx.Raw `json:"input,omitzero"`
		}{c.Hook, c.RunID, c.Workflow, c.Input}))
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errTimeout
	}
	if err != nil {
		return nil, hookEnded(run.HookFailed, "The hook's command failed: %v. get_run_logs has what it printed.", err)
	}
	return printed, hookOutcome{Status: run.DeliverySucceeded}
}

// pushHook pushes the run's work to a side branch, and never by force.
func (a *attempt) pushHook(ctx context.Context, config hookprofiles.Config) hookOutcome {
	repo, branch := a.Config.Repos[a.claim.Repo], config.TargetBranch
	if branch == "" && config.BranchPrefix != "" {
		branch = config.BranchPrefix + a.claim.RunID
	}
	switch protected := append([]string{"main", "master", repo.Branch}, repo.Targets...); {
	case branch == "":
		return hookEnded(run.HookConfigRequired, "The hook needs a targetBranch or a branchPrefix.")
	case !a.worksOn(config.RepoRoot):
		return hookEnded(run.HookBlocked, "The hook's repoRoot is not the repository that the run worked on.")
	case cmp.Or(config.Remote, repo.Remote) != repo.Remote:
		return hookEnded(run.HookBlocked, "The runner pushes this repository only to the remote %s.", repo.Remote)
	case slices.ContainsFunc(protected, func(name string) bool { return strings.EqualFold(name, branch) }):
		return hookEnded(run.HookBlocked, "A hook never pushes to %s. Use promote_run.", branch)
	case a.claim.Revision == nil:
		return hookEnded(run.HookFailed, "The run changed nothing, so there is nothing to push.")
	}
	w, err := a.open(ctx)
	var commit string
	if err == nil {
		commit, err = w.fetchWork(ctx)
	}
	if err == nil {
		_, err = w.run(ctx, "check-ref-format", "refs/heads/"+branch)
	}
	if err == nil {
		_, err = w.run(ctx, "push", "--", repo.Remote, commit+":refs/heads/"+branch)
	}
	if err != nil {
		return hookEnded(run.HookFailed, "%v.", err)
	}
	return hookOutcome{Status: run.DeliverySucceeded, Branch: branch, Commit: commit}
}
