# Shows: a workflow's own output. It is the child of ../onboarding, whose agent answers its step too.
id: open-account
name: Open an account
version: 1
description: Opens one person's account in one system.

params_schema:
  type: object
  required: [email, job, system]
  properties:
    email: { type: string, format: email, examples: [newcomer@example.com] }
    job: { type: string, examples: [Support engineer] }
    system: { type: string, examples: [wiki] }

services:
  directory: { adapter: directory }

steps:
  choose:
    description: Choose the role.
    execution: agent
    prompt: "What is the least role in {{ run.params.system }} for this job? {{ run.params.job }}"
    input_schema:
      type: object
      required: [role]
      properties:
        role: { type: string, enum: [reader, editor] }

  open:
    description: Open the account.
    execution: auto
    depends_on: [choose]
    uses_service: directory
    request: { method: POST, path: "/systems/{{ run.params.system }}/accounts" }
    input_map: { email: run.params.email, role: steps.choose.role }

output:
  system: run.params.system
  login: steps.open.body.login
