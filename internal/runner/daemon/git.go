package daemon

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/stepwell/stepwell/internal/connect/handler"
	"github.com/stepwell/stepwell/internal/connect/process"
	"github.com/stepwell/stepwell/internal/runner/protocol"
)

// pushTries bounds a race with other pushers.
const pushTries = 3

// git runs git with the runner's own credentials and none of a run's secrets, and returns what it printed.
// The repository's hooks do not run: they may be files that a run has written, and are no command of the runner's file.
func (r *Runner) git(ctx context.Context, dir, stdin string, args ...string) (string, error) {
	out := handler.Capture{Limit: 64 << 10}
	if err := r.gitTo(ctx, dir, stdin, &out, args...); err != nil {
		return "", err
	}
	return strings.ToValidUTF8(strings.TrimSpace(string(out.Bytes)), "\uFFFD"), nil
}

// gitTo is git for output of any length.
func (r *Runner) gitTo(ctx context.Context, dir, stdin string, out io.Writer, args ...string) error {
	env := append(slices.Clone(r.env), "GIT_TERMINAL_PROMPT=0")
	if socket := os.Getenv("SSH_AUTH_SOCK"); socket != "" {
		env = append(env, "SSH_AUTH_SOCK="+socket)
	}
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		// A later value wins, so the file's env can replace these.
		env = slices.Insert(env, 0, "GIT_"+role+"_NAME=Stepwell", "GIT_"+role+"_EMAIL=runner@stepwell.invalid")
	}
	errOut := handler.Capture{Limit: 64 << 10}
	err := process.Run(ctx, process.Spec{
		Argv: append(Argv{"git", "-c", "core.hooksPath=" + os.DevNull, "-c", "maintenance.auto=false"}, args...),
		Dir:  dir, Env: env, Stdin: []byte(stdin), Stdout: out, Stderr: &errOut,
	})
	if err != nil {
		return fmt.Errorf("git %s: %w: %s", args[0], err, strings.ToValidUTF8(strings.TrimSpace(string(errOut.Bytes)), "\uFFFD"))
	}
	return nil
}

// prune makes a clone forget the worktrees whose folders are gone.
func (r *Runner) prune(ctx context.Context, repo Repo) {
	r.worktrees.Lock()
	defer r.worktrees.Unlock()
	if _, err := r.git(ctx, repo.Path, "", "worktree", "prune"); err != nil {
		r.Log.WarnContext(ctx, "worktrees were not pruned", "error", err)
	}
}

// worktree is an attempt's own checkout. Its HEAD is detached, and it changes no branch of the clone,
// so attempts never meet there: a run's branch exists only on the remote.
type worktree struct {
	*attempt
	repo Repo
	// target is the branch that the work is for, and start the commit that was checked out.
	target, start string
}

func (w *worktree) run(ctx context.Context, args ...string) (string, error) {
	return w.git(ctx, w.cwd, "", args...)
}

// open makes the attempt's folder an empty worktree of the run's repository.
func (a *attempt) open(ctx context.Context) (*worktree, error) {
	repo, ok := a.Config.Repos[a.claim.Repo]
	if !ok {
		return nil, fmt.Errorf("the runner's file has no repository %.80q", a.claim.Repo)
	}
	w := &worktree{attempt: a, repo: repo, target: cmp.Or(a.claim.TargetBranch, repo.Branch)}
	if w.target != repo.Branch && !slices.Contains(repo.Targets, w.target) {
		return nil, fmt.Errorf("input.targetBranch is %.80q, which repos.%s.targets in the runner's file does not list", w.target, a.claim.Repo)
	}
	a.worktrees.Lock()
	defer a.worktrees.Unlock()
	_, err := a.git(ctx, repo.Path, "", "worktree", "add", "--detach", "--no-checkout", a.cwd)
	return w, err
}

// checkOut opens a worktree where the run's last reported step left the work, or else at the target's tip.
func (a *attempt) checkOut(ctx context.Context) (*worktree, error) {
	w, err := a.open(ctx)
	if err != nil {
		return nil, err
	}
	if a.claim.Revision == nil {
		w.start, err = w.fetch(ctx, w.target)
	} else {
		w.start, err = w.fetchWork(ctx)
	}
	if err == nil {
		_, err = w.run(ctx, "reset", "--hard", w.start, "--")
	}
	return w, err
}

// fetch returns the tip of one of the remote's branches.
func (w *worktree) fetch(ctx context.Context, branch string) (string, error) {
	if _, err := w.run(ctx, "fetch", "--no-tags", "--refmap=", "--", w.repo.Remote, "refs/heads/"+branch); err != nil {
		return "", err
	}
	return w.run(ctx, "rev-parse", "FETCH_HEAD")
}

// fetchWork makes sure of the claim's revision. A promotion deletes the run's branch, and the commit is then in the target.
func (w *worktree) fetchWork(ctx context.Context) (commit string, err error) {
	revision := w.claim.Revision
	if _, err = w.fetch(ctx, revision.Branch); err != nil {
		if _, err = w.fetch(ctx, w.target); err != nil {
			return "", err
		}
	}
	if commit, err = w.run(ctx, "rev-parse", "--verify", "--end-of-options", revision.Commit+"^{commit}"); err != nil {
		return "", fmt.Errorf("the run's commit %s is not on the remote's branch %s: %w", revision.Commit, revision.Branch, err)
	}
	return commit, nil
}

// keep commits what a step changed and pushes it to the run's branch. It returns "" if nothing changed.
func (w *worktree) keep(ctx context.Context) (commit string, err error) {
	if _, err := w.run(ctx, "add", "--all"); err != nil {
		return "", err
	}
	changed, err := w.run(ctx, "diff", "--cached", "--name-only")
	if err == nil && changed != "" {
		_, err = w.git(ctx, w.cwd, fmt.Sprintf("Do step %s of %s\n\nRun %s\n", w.claim.Under(w.claim.Task), w.claim.Workflow, w.claim.RunID), "commit", "--file=-")
	}
	if err != nil {
		return "", err
	}
	if commit, err = w.run(ctx, "rev-parse", "HEAD"); err != nil || commit == w.start {
		return "", err
	}
	if err := w.refuseLeaks(ctx, commit); err != nil {
		return "", err
	}
	for range pushTries {
		if err = w.replace(ctx, "refs/heads/"+protocol.BranchOf(w.claim.RunID), commit); err == nil {
			return commit, nil
		}
	}
	return "", err
}

// replace moves the run's branch to a commit, over whatever a lost attempt pushed. It reads the tip,
// then checks the claim, then pushes only over that tip: so a lost attempt cannot overwrite its successor.
func (w *worktree) replace(ctx context.Context, ref, commit string) error {
	listed, err := w.run(ctx, "ls-remote", "--", w.repo.Remote, ref)
	if err != nil {
		return err
	}
	if err := w.holds(ctx); err != nil {
		return err
	}
	tip, _, _ := strings.Cut(listed, "\t")
	_, err = w.run(ctx, "push", "--force-with-lease="+ref+":"+tip, "--", w.repo.Remote, commit+":"+ref)
	return err
}
