# Shows: a child workflow for each item of a list, and a step that uses their results. The child is ../open-account.
id: onboarding
name: Onboarding
version: 1
description: Opens a newcomer's account in each system, and tells them their logins.

params_schema:
  type: object
  required: [email, job, systems]
  properties:
    email: { type: string, format: email, examples: [newcomer@example.com] }
    job: { type: string, examples: [Support engineer] }
    systems: { type: array, minItems: 1, uniqueItems: true, items: { type: string }, examples: [[chat, wiki]] }

services:
  directory: { adapter: directory }

steps:
  accounts:
    description: Open the account in one system.
    execution: workflow
    workflow: open-account
    for_each: { in: run.params.systems, as: system }
    input_map: { email: run.params.email, job: run.params.job, system: system }

  welcome:
    description: Send the logins.
    execution: auto
    depends_on: [accounts]
    uses_service: directory
    request: { method: POST, path: /messages }
    input_map:
      to: run.params.email
      text: '${{ "Welcome! Your logins: " + join(map(steps.accounts.results, .login + " on " + .system), ", ") }}'

output:
  accounts: steps.accounts.results
