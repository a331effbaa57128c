package hookprofiles_test

import (
	"strings"
	"testing"

	"github.com/stepwell/stepwell/internal/testkit"
)

func TestConfigsAreChecked(t *testing.T) {
	h := testkit.New(t)
	h.Do(t, "set_secret", `{"key":"KEY","value":"planted-value"}`)
	for _, c := range []struct{ kind, config, problem string }{
		{"webhook", `{"url":"https://a.invalid","method":"PUT"}`, ""},
		{"webhook", `{}`, "url is required"},
		{"webhook", `{"url":"http://a.invalid"}`, "https"},
		{"webhook", `{"url":7}`, "wrong type"},
		{"webhook", `{"url":"https://a.invalid","cwd":"/a"}`, "cwd is not one of"},
		{"webhook", `{"url":"https://a.invalid","headers":{"A":"b\nc"}}`, "HTTP does not allow"},
		{"webhook", `{"url":"https://a.invalid/planted-value"}`, "the secret KEY"},
		{"static-publish", `{"targetRoot":"/srv/site"}`, ""},
		{"static-publish", `{"targetRoot":"/srv/../etc"}`, "absolute"},
		{"git-push", `{"repoRoot":"/srv/repo","branchPrefix":"runs/"}`, ""},
		{"git-push", `{"repoRoot":"/srv/repo","targetBranch":"refs/heads/main"}`, "never pushes"},
		{"git-push", `{"repoRoot":"/srv/repo","targetBranch":"x:main"}`, "branch's name"},
		{"git-push", `{"repoRoot":"/srv/repo2","targetBranch":"x","allowedRepoRoots":["/srv/repo"]}`, "outside"},
		{"vercel-preview", `{"project":"site"}`, ""},
		{"vercel-preview", `{"project":"--prod"}`, "names or ids"},
		{"custom-script", `{"command":"/opt/tool","argv":["a b"]}`, ""},
		{"custom-script", `{"command":"tool"}`, "absolute"},
		{"custom-script", `{"command":"/opt/tool","timeoutSeconds":3601}`, "3600"},
		{"email", `{}`, "kind must be"},
	} {
		reply := h.Do(t, "upsert_hook", `{"hook":{"slug":"h","name":"H","kind":%q,"config":%s}}`, c.kind, c.config)
		if problems := reply.Get("[error,errors]").Raw; !strings.Contains(problems, c.problem) || reply.Get("hookProfile").Exists() != (c.problem == "") {
			t.Errorf("%s %s: %s", c.kind, c.config, reply.Raw)
		}
	}
}

func TestProfilesAreShownByScopeAndSelectedByPolicy(t *testing.T) {
	h := testkit.New(t)
	user := h.Mint(t, "user", "api")
	h.Do(t, "create_workflow", `{"workflow":{"source":"id: w\nname: W\nversion: 1\nsteps: {one: {description: d, execution: auto}}",
		"workflow":{"hooks":{"allowedProfiles":["ok","off","foreign"]}}}}`)
	for slug, more := range map[string]string{"ok": `"secretNames":["KEY"]`, "off": `"enabled":false`, "foreign": `"allowedCapabilities":["x"]`, "unlisted": `"params":[]`} {
		h.Do(t, "upsert_hook", `{"hook":{"slug":%q,"name":"N","kind":"vercel-preview","config":{"project":"site"},%s}}`, slug, more)
	}
	for range 2 {
		h.Do(t, "upsert_hook", `{"hook":{"slug":"ok","name":"New"}}`).Want("hookProfile.version=2", "hookProfile.config.project=site")
	}
	h.Do(t, "validate_hook", `{"hookSlug":"ok"}`).Want("ready=false", "status=hook_config_required", "missingSecrets.0=KEY")
	h.As(user).Do(t, "list_hooks", nil).Want("hookProfiles.#=3")
	h.As(user).Do(t, "list_hooks", `{"workflow":"w"}`).Want("hookProfiles.#=1", "hookProfiles.0.config=", "hookProfiles.0.secretNames=", "hookProfiles.0.readiness=")
	h.As(user).Do(t, "get_hook", `{"hookSlug":"off"}`).Want("status=404")

	const input = `{"postRunHooks":["ok","off","foreign","unlisted","absent"]}`
	h.As(user).Do(t, "preflight_workflow", `{"id":"w","input":`+input+`}`).Want("negotiation.blockers.0.code=hook_blocked")
	h.As(user).Do(t, "run_workflow", `{"idempotencyKey":"k","id":"w","input":`+input+`}`).Want(
		"status=400", "code=hook_blocked", `blocked=["off","foreign","unlisted","absent"]`, `eligible=["ok"]`)
	if reply := h.As(user).Do(t, "start_run", `{"workflow_id":"w","params":`+input+`}`); !strings.Contains(reply.Raw, "not allowed for this workflow") {
		t.Error(reply.Raw)
	}
	h.Do(t, "list_runs", nil).Want("runs.#=0")
}
