# Shows: reading a file, a profile, shared context, `when`, and a gate that expires.
id: release-notes
name: Release notes
version: 1
description: Turns a commit log into release notes in the house style, for a person to sign off.

params_schema:
  type: object
  additionalProperties: false
  required: [release, log]
  properties:
    release:
      type: string
      minLength: 1
      description: The version being released.
      examples: [2.0.0]
    log:
      type: string
      minLength: 1
      description: Path of a file in the project that holds `git log --oneline` since the last release.
      examples: [commits.txt]

services:
  files:
    adapter: filesystem

workflow_context:
  style:
    description: How release notes are written.
    source:
      path: style.md

steps:
  read_log:
    description: Read the commit log.
    execution: auto
    uses_service: files
    operation: read
    input_map:
      path: run.params.log

  sort_changes:
    description: Pick out the changes that users will notice.
    execution: agent
    depends_on: [read_log]
    agent_profile: release-editor
    prompt: |
      List the changes in this log that a user will notice, one sentence each, and say
      whether any of them breaks something that works today.

      {{ steps.read_log.content }}
    input_schema:
      type: object
      additionalProperties: false
      required: [changes, breaking]
      properties:
        changes:
          type: array
          minItems: 1
          items: { type: string, minLength: 10 }
        breaking:
          type: boolean

  write_upgrade_guide:
    description: Explain how to get past each breaking change.
    execution: agent
    depends_on: [sort_changes]
    when: sort_changes.breaking == true
    agent_profile: release-editor
    prompt: |
      For each breaking change below, say who is affected and exactly what they must do.

      {{ steps.sort_changes.changes | bullets }}
    input_schema:
      type: object
      additionalProperties: false
      required: [guide]
      properties:
        guide: { type: string, minLength: 20 }

  write_notes:
    description: Write the notes, then wait for sign-off.
    execution: agent
    depends_on: [sort_changes, write_upgrade_guide]
    trigger_rule: none_failed
    agent_profile: release-editor
    prompt: |
      Write the notes for {{ run.params.release }} in Markdown.

      {{ workflow.context.style }}

      Changes:
      {{ steps.sort_changes.changes | bullets }}

      Upgrading: {{ steps.write_upgrade_guide.guide | default: nothing to do }}
    input_schema:
      type: object
      additionalProperties: false
      required: [notes]
      properties:
        notes: { type: string, minLength: 40 }
    trust: human_confirmed
    gate:
      message: |
        Are these notes for {{ run.params.release }} ready to publish?

        {{ steps.write_notes.notes }}
      choices: [approve, reject]
      timeout_seconds: 172800
      on_expiry: abort
