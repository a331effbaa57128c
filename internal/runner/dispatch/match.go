package dispatch

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/core/definition"
	"github.com/stepwell/stepwell/internal/core/engine"
	"github.com/stepwell/stepwell/internal/core/jsonx"
	"github.com/stepwell/stepwell/internal/core/shorten"
	"github.com/stepwell/stepwell/internal/library/workflows"
	"github.com/stepwell/stepwell/internal/ops"
	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/run/control"
)

// placement is what a run asks of any runner that works on it.
type placement struct {
	Execution engine.Execution `json:"execution,omitzero"`
	Tags      []string         `json:"tags,omitempty"`
	// Repo is a name or a path from the run's input. Workflows use those fields for
	// other things too, so it counts only while a registered runner has such a repository.
	Repo string `json:"repo,omitzero"`
}

func place(b *workflows.Bundle, e engine.Execution, params jsonx.Raw) placement {
	return placement{e, b.Policy.RunnerTags, cmp.Or(inputText(params, "repoDir"), inputText(params, "repo"), inputText(params, "project"))}
}

// inputText returns a field of a run's input, if it is text. It is cut past the length of any name or path of a repository.
func inputText(params jsonx.Raw, name string) (text string) {
	if raw := jsonx.Member(params, name); raw.Kind() == '"' && jsonx.Unmarshal(raw, &text) == nil {
		return shorten.To(text, 1025)
	}
	return ""
}

func (p placement) directed() bool { return p.Execution != engine.Execution{} || len(p.Tags) > 0 }

func (r *record) tagged(tag string) bool {
	return slices.ContainsFunc(r.Tags, func(own string) bool { return strings.EqualFold(own, tag) })
}

// repo returns the name of the runner's repository with that name or path, or "".
func (r *record) repo(wanted string) string {
	for _, repo := range r.Repos {
		if wanted != "" && (repo.Name == wanted || repo.Path == path.Clean(wanted)) {
			return repo.Name
		}
	}
	return ""
}

// suits checks all of a placement but its repository.
func (r *record) suits(p placement) bool {
	switch e := p.Execution; {
	case e.RunnerID != "" && e.RunnerID != r.ID,
		e.Location != "" && !r.tagged(e.Location),
		e.Mode == "local" && !r.tagged("local"),
		e.Mode == "remote" && !r.tagged("remote") && !r.tagged("vps"):
		return false
	}
	return !slices.ContainsFunc(p.Tags, func(tag string) bool { return !r.tagged(tag) })
}

func (r *record) meets(need engine.Requirement) bool {
	switch need.Kind {
	case engine.NeedsHandler:
		if language, ok := strings.CutPrefix(need.Name, workflows.LanguageHandler); ok {
			return slices.Contains(r.Languages, language)
		}
		return slices.Contains(r.Handlers, need.Name)
	case engine.NeedsAdapter:
		return slices.Contains(r.Adapters, need.Name)
	case engine.NeedsAgent:
		return r.Agent
	default:
		return slices.Contains(r.Hooks, need.Name) || need == needsPromoter && len(r.Repos) > 0
	}
}

func (f fleet) knows(repo string) bool {
	return slices.ContainsFunc(f, func(r *record) bool { return r.repo(repo) != "" })
}

// serving returns the runners that could take a task.
func (f fleet) serving(p placement, need engine.Requirement) fleet {
	needsRepo := f.knows(p.Repo)
	return slices.DeleteFunc(slices.Clone(f), func(r *record) bool {
		return !r.suits(p) || !r.meets(need) || needsRepo && r.repo(p.Repo) == ""
	})
}

// Expected implements run.Runners.
func (s *Service) Expected(ctx context.Context, job run.Job, need engine.Requirement) (bool, error) {
	all, err := readFleet(ctx, job.Call)
	return len(all.serving(place(job.Bundle, job.Run.State.Start.Execution, job.Run.Params()), need)) > 0, err
}

var needsAgent = engine.Requirement{Kind: engine.NeedsAgent}

// InRepo reports whether a run names a repository that a runner with an agent has.
func (s *Service) InRepo(ctx context.Context, call *ops.Call, req *run.Request) (bool, error) {
	p := place(req.Target.Bundle, req.Started.Execution, req.Params)
	if p.Repo == "" {
		return false, nil
	}
	all, err := readFleet(ctx, call)
	return all.knows(p.Repo) && len(all.serving(p, needsAgent)) > 0, err
}

// Prepare is the run.Preparer that gives runners the agent steps of a run that nobody attends. It goes after the models'.
func (s *Service) Prepare(ctx context.Context, call *ops.Call, req *run.Request) (err error) {
	if req.Attended || req.Target.Def.AnsweredBy(definition.ByRun) == nil {
		return nil
	}
	p := place(req.Target.Bundle, req.Started.Execution, req.Params)
	var all fleet
	if !p.directed() && req.Started.Answerer == engine.ByCaller {
		all, err = readFleet(ctx, call)
	}
	if p.directed() || len(all.serving(p, needsAgent)) > 0 {
		req.Started.Answerer = engine.ByRunner
	}
	return err
}

// Inspector is the preflight check that a runner can do what only a runner can.
func (s *Service) Inspector() control.Inspector {
	return control.Inspector{ID: "runners", Inspect: s.inspect}
}

func (s *Service) inspect(ctx context.Context, call *ops.Call, req control.Request, n *control.Negotiation) error {
	b := n.Run.Target.Bundle
	p := place(b, n.Run.Started.Execution, req.Input)
	needs := s.needs(b, p)
	if len(needs) == 0 && (p.Repo == "" || b.Def.AnsweredBy(definition.ByRun) == nil) {
		return nil
	}
	all, err := readFleet(ctx, call)
	if err != nil || len(needs) == 0 && len(all.serving(p, needsAgent)) == 0 {
		return err
	}
	inspectRepo(all, p, req.Input, n)
	offline := false
	for _, need := range needs {
		able := all.serving(p, need)
		if len(able) == 0 {
			n.Postpone("no_matching_runner", "No registered runner offers %s and fits the run's tags, executionMode, runnerLocation and repo. "+
				"Start one (see list_runners); a run started without negotiate waits for it.", strings.TrimSpace(need.Kind+" "+need.Name))
			return nil
		}
		offline = offline || !slices.ContainsFunc(able, func(r *record) bool { return r.online(call.Now) })
	}
	if offline {
		n.Warn("runners_offline", "The runners that could take this run are offline, so it will wait until one is back.")
	}
	return nil
}

// needs lists what a run cannot do without a runner. A missing adapter is the project's to mend, and has its own warning.
func (s *Service) needs(b *workflows.Bundle, p placement) (needs []engine.Requirement) {
	if p.directed() && b.Def.AnsweredBy(definition.ByRun) != nil || b.Def.AnsweredBy(definition.ByRunner) != nil {
		needs = append(needs, needsAgent)
	}
	for _, step := range b.Def.Steps {
		if step.Handler == "" {
			continue
		}
		if _, block := s.runs.Workflows.Bind(b, step); block != nil && !slices.Contains(needs, block.Requirement) {
			needs = append(needs, block.Requirement)
		}
	}
	return needs
}

func inspectRepo(all fleet, p placement, input jsonx.Raw, n *control.Negotiation) {
	switch dir := inputText(input, "repoDir"); {
	case dir != "" && !path.IsAbs(dir):
		n.Block("repo_dir_invalid", "input.repoDir must be an absolute path on a runner. Better, pass a value from list_repo_options as input.repo.")
	case p.Repo == "" || all.knows(p.Repo):
	case dir != "":
		n.Warn("repo_dir_manual", "No runner lists a repository at input.repoDir, so the run gets no worktree. See list_repo_options.")
	case inputText(input, "repo") != "":
		n.Warn("repo_unknown", "No runner lists the repository in input.repo, so the run gets no worktree. See list_repo_options.")
	default:
		n.Warn("project_unknown", "No runner lists a repository named as input.project, so the run gets no worktree. See list_repo_options.")
	}
}
