# yaml-language-server: $schema=workflow.schema.json
id: starter
name: Change note
version: 1
description: An agent describes a change for its users, and a person approves the note.

# What a run starts with.
params_schema:
  type: object
  required: [change]
  properties:
    change:
      type: string
      minLength: 1
      description: What changed.

steps:
  draft:
    description: Write the note.
    execution: agent
    prompt: |
      Tell users about this change in a sentence or two, and rate the risk of upgrading:
      {{ run.params.change }}
    # An answer that does not fit is refused, and the agent is told why.
    input_schema:
      type: object
      additionalProperties: false
      required: [note, risk]
      properties:
        note: { type: string, minLength: 10 }
        risk: { type: string, enum: [low, medium, high] }
    display: "{{ note }} (risk: {{ risk }})"

  review:
    description: A person approves the note.
    execution: auto
    depends_on: [draft]
    # The run waits here. A reject stops it.
    trust: human_confirmed
    gate:
      message: |
        Publish this note?
        {{ steps.draft.note }}
      choices: [approve, reject]
