# Shows: two loops, one inside the other. The agent is told what sent it back, with no template.
id: fix-bug
name: Fix a bug
version: 1
description: An agent fixes a bug until the tests pass and a reviewer agrees, and the fix is merged.

params_schema:
  type: object
  required: [owner, repo, bug]
  properties:
    owner: { type: string, examples: [example] }
    repo: { type: string, examples: [ledger] }
    bug: { type: string, examples: [Totals are a cent off.] }

services:
  ci: { adapter: ci }
  github: { adapter: github_rest }

steps:
  fix:
    description: Fix the bug in a pull request.
    execution: agent
    prompt: "Fix this bug in {{ run.params.owner }}/{{ run.params.repo }}, and push the fix to a pull request: {{ run.params.bug }}"
    input_schema:
      type: object
      required: [pull, commit, summary]
      properties:
        pull: { type: integer, minimum: 1 }
        commit: { type: string, pattern: "^[0-9a-f]{40}$" }
        summary: { type: string }

  test:
    description: Run the tests, and go back if they fail.
    execution: auto
    depends_on: [fix]
    uses_service: ci
    request: { method: POST, path: /test-runs }
    input_map: { repo: run.params.repo, commit: steps.fix.commit }
    timeout_seconds: 600
    repeat: { from: fix, when: "${{ !steps.test.body.passed }}", max: 3 }

  review:
    description: Ask a reviewer, and go back if they want changes.
    execution: auto
    depends_on: [test]
    gate:
      message: "Merge pull request {{ steps.fix.pull }}? {{ steps.fix.summary }}"
      choices: [approve, request_changes, reject]
    repeat: { from: fix, max: 5 }

  merge:
    description: Merge the commit that was reviewed, and no later one.
    execution: auto
    depends_on: [review]
    uses_service: github
    request:
      method: PUT
      path: /repos/{{ run.params.owner }}/{{ run.params.repo }}/pulls/{{ steps.fix.pull }}/merge
    input_map: { sha: steps.fix.commit }
