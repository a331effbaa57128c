# Shows: a step template, parallel steps, a guard, and a gate with a default answer.
id: migration-check
name: Migration check
version: 1
description: Checks a SQL migration for locks, lost data and rollback, then asks a person when to run it.

params_schema:
  type: object
  additionalProperties: false
  required: [migration, database]
  properties:
    migration:
      type: string
      minLength: 1
      description: Path of the migration's SQL file in the project.
      examples: [add-invoice-currency.sql]
    database:
      type: string
      minLength: 1
      description: The engine, its version, and the size and traffic of the tables involved.
      examples: ["PostgreSQL 15; invoices has 40 million rows and takes writes all day"]

services:
  files:
    adapter: filesystem

templates:
  check:
    params:
      question: { required: true }
    steps:
      check:
        description: "Check the migration for {{ prefix }}."
        execution: agent
        depends_on: [read_migration]
        agent_profile: database-operator
        prompt: |
          {{ question }}

          Answer safe, needs_care (fine with the precautions that you list) or unsafe (must be rewritten).

          Database: {{ run.params.database }}

          {{ steps.read_migration.content }}
        input_schema:
          type: object
          additionalProperties: false
          required: [verdict, reason]
          properties:
            verdict: { type: string, enum: [safe, needs_care, unsafe] }
            reason: { type: string, minLength: 20 }

steps:
  read_migration:
    description: Read the migration.
    execution: auto
    uses_service: files
    operation: read
    input_map:
      path: run.params.migration

  locks:
    use_template: check
    prefix: locks
    params:
      question: Which locks does each statement take, for how long, and what waits behind them?

  data:
    use_template: check
    prefix: data
    params:
      question: Can any statement lose, truncate or silently change existing data?

  rollback:
    use_template: check
    prefix: rollback
    params:
      question: Does the previous release keep working on the new schema, and can the change be undone?

  nothing_unsafe:
    description: Stop before anyone is asked to schedule an unsafe migration.
    execution: guard
    depends_on: [locks_check, data_check, rollback_check]
    abort_unless:
      - locks_check.verdict != 'unsafe'
      - data_check.verdict != 'unsafe'
      - rollback_check.verdict != 'unsafe'
    abort_message: A check found the migration unsafe. Rewrite it and start a new run.

  write_runbook:
    description: Write the runbook, then ask when to run it.
    execution: agent
    depends_on: [nothing_unsafe]
    agent_profile: database-operator
    prompt: |
      Write the steps for running {{ run.params.migration }}, the sign that it must be stopped, and how to undo it.

      Locks: {{ steps.locks_check.reason }}
      Data: {{ steps.data_check.reason }}
      Rollback: {{ steps.rollback_check.reason }}
    input_schema:
      type: object
      additionalProperties: false
      required: [steps, stop_if, undo]
      properties:
        steps:
          type: array
          minItems: 1
          items: { type: string, minLength: 10 }
        stop_if: { type: string, minLength: 10 }
        undo: { type: string, minLength: 10 }
    trust: human_confirmed
    gate:
      message: |
        When may {{ run.params.migration }} run?

        {{ steps.write_runbook.steps | bullets }}

        Stop if: {{ steps.write_runbook.stop_if }}
        Undo: {{ steps.write_runbook.undo }}
      choices: [any_time, quiet_hours, not_yet]
      proceed_on: [any_time, quiet_hours]
      timeout_seconds: 86400
      on_expiry: settle_default
      default_choice: not_yet
