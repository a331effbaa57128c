// Package testkit starts the real server inside a test: the wiring of `stepwell serve` on SQLite,
// behind a loopback HTTP server. Nothing happens in it until the test says so.
//
//	crm := testkit.Serve(t, testkit.Statuses(503)) // A stand-in: 503 once, then {"ok":true}.
//	dir := testkit.Folder(t, "stepwell.yaml", "adapters: {crm: {use: http, config: {base_url: '"+crm.URL+"'}}}")
//	hub := testkit.New(t, testkit.WithProject(dir))
//	hub.Register(t, testkit.Workflow("w", "steps: {write: {execution: agent}}"))
//	run := hub.Do(t, "run_workflow", `"id":%q`, "w").OK().Get("run.id").Str // The idempotency key is filled in.
//	hub.As(hub.Mint(t, "ann", "read")).Do(t, "cancel_run", `"runId":%q`, run).Refused("scope")
//	hub.Advance(t, time.Minute) // Moves the clock, then does all that is due, as Settle does.
//	hub.Do(t, "get_run_status", `"runId":%q`, run).Want("run.capabilitySlug=w", "run.id~"+run, "error=")
//	crm.Got(t, 0) // The requests since the last look, of which there must be so many.
//
// Stand-ins that are slow to link, such as those of AWS and the models, are in packages below this one.
package testkit
