# Shows: agent steps with schemas, two of them in parallel, and a later step that reads a gate's choice.
# It needs no files, so it also runs as it is on AWS.
id: decision-record
name: Decision record
version: 1
description: Argues both sides of a proposal, lets a person decide, and writes down what was decided and why.

params_schema:
  type: object
  additionalProperties: false
  required: [proposal, constraints]
  properties:
    proposal:
      type: string
      minLength: 10
      description: The change to decide on.
      examples: [Move background jobs from cron on one server to a managed queue]
    constraints:
      type: string
      minLength: 1
      description: What limits the choice, such as time, money, people and promises made.
      examples: ["Three engineers, no one on call at night, and jobs must never run twice"]

steps:
  case_for:
    description: Make the strongest case for the proposal.
    execution: agent
    prompt: |
      Argue for this proposal: {{ run.params.proposal }}
      Constraints: {{ run.params.constraints }}
    input_schema: &case
      type: object
      additionalProperties: false
      required: [arguments, weakest_assumption]
      properties:
        arguments:
          type: array
          minItems: 1
          items: { type: string, minLength: 10 }
        weakest_assumption:
          type: string
          minLength: 10
          description: The assumption behind your own case that is most likely to be wrong.

  case_against:
    description: Make the strongest case against it.
    execution: agent
    prompt: |
      A year from now, everyone regrets this: {{ run.params.proposal }}
      Say what went wrong, and what would have served better.
      Constraints: {{ run.params.constraints }}
    input_schema: *case

  recommend:
    description: Weigh the two cases, then ask a person to decide.
    execution: agent
    depends_on: [case_for, case_against]
    prompt: |
      Recommend whether to adopt this proposal: {{ run.params.proposal }}

      For, assuming that {{ steps.case_for.weakest_assumption }}:
      {{ steps.case_for.arguments | bullets }}

      Against, assuming that {{ steps.case_against.weakest_assumption }}:
      {{ steps.case_against.arguments | bullets }}
    input_schema:
      type: object
      additionalProperties: false
      required: [recommendation, reason]
      properties:
        recommendation: { type: string, enum: [adopt, decline] }
        reason: { type: string, minLength: 20 }
    trust: human_confirmed
    gate:
      message: |
        {{ run.params.proposal }}

        Recommended: {{ steps.recommend.recommendation }}. {{ steps.recommend.reason }}
      choices: [adopt, decline]
      proceed_on: [adopt, decline] # Either decision is written down.

  write_record:
    description: Write the decision down.
    execution: agent
    depends_on: [recommend]
    prompt: |
      Write a one-page decision record in Markdown with the headings Context, Decision and Consequences.
      Record the person's decision, even where it differs from the recommendation.

      Proposal: {{ run.params.proposal }}
      Decision: {{ steps.recommend.choice }}
      Recommendation: {{ steps.recommend.recommendation }}. {{ steps.recommend.reason }}
    input_schema:
      type: object
      additionalProperties: false
      required: [record, revisit_when]
      properties:
        record: { type: string, minLength: 40 }
        revisit_when:
          type: string
          minLength: 10
          description: The event or measurement that should reopen the question.
