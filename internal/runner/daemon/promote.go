package daemon

import (
	"context"
	"fmt"
	"strings"

	"github.com/stepwell/stepwell/internal/run"
	"github.com/stepwell/stepwell/internal/runner/protocol"
)

// promote merges the run's work into its target, in a worktree, and pushes that if the checks pass.
// It is safe to repeat: a merge of what is already merged changes nothing.
func (a *attempt) promote(ctx context.Context) run.Promotion {
	if a.claim.Revision == nil {
		return run.Promotion{Status: run.PromotionFailed, Message: "The runner was given no commit to merge."}
	}
	p := run.Promotion{Status: run.PromotionFailed, Repo: a.claim.Repo, SourceBranch: a.claim.Revision.Branch}
	w, err := a.open(ctx)
	if err == nil {
		p.TargetBranch = w.target
		err = w.land(ctx, &p)
	}
	if err != nil {
		p.Message = err.Error() + "."
		return p
	}
	p.Status = run.Promoted
	// A retry's work may be on the branch of the run before it, which is that run's to keep.
	if p.SourceBranch == protocol.BranchOf(a.claim.RunID) {
		if _, err := w.run(ctx, "push", "--", w.repo.Remote, ":refs/heads/"+p.SourceBranch); err != nil {
			p.Message = "The run's branch was not deleted: " + err.Error()
		}
	}
	return p
}

// land starts again whenever the target has moved while the checks ran.
func (w *worktree) land(ctx context.Context, p *run.Promotion) error {
	work, err := w.fetchWork(ctx)
	if err != nil {
		return err
	}
	var refused error
	for range pushTries {
		tip, err := w.fetch(ctx, w.target)
		if err != nil {
			return err
		}
		if tip == w.start {
			break
		}
		w.start = tip
		merged, err := w.merge(ctx, work, p)
		if err != nil {
			return err
		}
		if merged != tip {
			if err := w.check(ctx); err != nil {
				p.Status = run.PromotionChecksFailed
				return err
			}
		}
		if err := w.holds(ctx); err != nil {
			return err
		}
		if _, refused = w.run(ctx, "push", "--", w.repo.Remote, merged+":refs/heads/"+w.target); refused == nil {
			p.Commit = merged
			break
		}
	}
	return refused
}

func (w *worktree) merge(ctx context.Context, work string, p *run.Promotion) (merged string, err error) {
	for _, args := range []Argv{{"reset", "--hard", w.start, "--"}, {"clean", "-fd"}} {
		if _, err := w.run(ctx, args...); err != nil {
			return "", err
		}
	}
	if _, err := w.run(ctx, "merge-base", "--is-ancestor", work, w.start); err == nil {
		return w.start, nil
	}
	if _, err := w.run(ctx, "merge", "--no-ff", "--no-commit", work); err != nil {
		if files, _ := w.run(ctx, "diff", "--name-only", "--diff-filter=U"); files != "" {
			p.Status = run.PromotionConflict
			return "", fmt.Errorf("%s conflicts with %s in %.1000s", p.SourceBranch, w.target, strings.ReplaceAll(files, "\n", ", "))
		}
		return "", err
	}
	c := w.claim
	message := fmt.Sprintf("Promote %s\n\n%s\n\nRun %s, promoted by %s\n", c.Workflow, strings.ReplaceAll(c.Promote.Note, "\x00", ""), c.RunID, c.Promote.By)
	if _, err := w.git(ctx, w.cwd, message, "commit", "--file=-"); err != nil {
		return "", err
	}
	return w.run(ctx, "rev-parse", "HEAD")
}

// check runs the repository's checks. Unlike other commands', their relative paths are the worktree's.
func (w *worktree) check(ctx context.Context) error {
	for _, argv := range w.repo.Checks {
		w.output.printf("Checking: %s", strings.Join(argv, " "))
		if err := w.command(ctx, argv, nil, nil); err != nil {
			return fmt.Errorf("the check %q failed (%w); get_run_logs has what it printed", strings.Join(argv, " "), err)
		}
	}
	return nil
}
