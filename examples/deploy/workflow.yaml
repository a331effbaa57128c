# Shows: a callback, a timer, a poll, a rollback, a variable, and one run at a time for each environment.
id: deploy
name: Deploy
version: 1
description: Builds a commit, releases it, and rolls it back unless it proves healthy.

params_schema:
  type: object
  required: [env, commit]
  properties:
    env: { type: string, enum: [staging, production] }
    commit: { type: string, examples: [9fceb02] }

concurrency: { key: run.params.env }

services:
  ci: { adapter: ci }

steps:
  build:
    description: Start the build, and say where to report.
    execution: auto
    uses_service: ci
    request: { method: POST, path: /builds }
    input_map: { commit: run.params.commit, notify: callbacks.built }

  built:
    description: Wait for the build's report.
    execution: wait
    depends_on: [build]
    wait: { callback: true, timeout_seconds: 7200 }

  sound:
    description: Stop if the build failed.
    execution: guard
    depends_on: [built]
    abort_unless: '${{ steps.built.payload.status == "passed" }}'
    abort_message: The build failed.

  release:
    description: Release the image.
    execution: auto
    depends_on: [sound]
    uses_service: ci
    request: { method: POST, path: "/environments/{{ run.params.env }}/releases" }
    input_map: { image: steps.built.payload.image }

  soak:
    description: Let it take traffic.
    execution: wait
    depends_on: [release]
    wait: { seconds: "${{ vars.soak_seconds ?? 600 }}" }

  health:
    description: Check its health until it is good, five times at most.
    execution: auto
    depends_on: [soak]
    uses_service: ci
    request: { path: "/environments/{{ run.params.env }}/health", accept: [503] }
    repeat: { when: "${{ steps.health.status != 200 }}", max: 5, delay_seconds: 30 }

  roll_back:
    description: Withdraw the release.
    execution: auto
    depends_on: [health]
    trigger_rule: one_failed
    uses_service: ci
    request: { method: DELETE, path: "/environments/{{ run.params.env }}/releases/{{ steps.release.body.id }}" }
