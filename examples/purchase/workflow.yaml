# Shows: two gates that are open at once, a form, and a correction.
id: purchase
name: Purchase
version: 1
description: Places an order once legal and finance have both agreed.

params_schema:
  type: object
  required: [supplier, amount]
  properties:
    supplier: { type: string, examples: [Example Paper] }
    amount: { type: number, minimum: 1, description: In euros. }

services:
  books: { adapter: books }

# Give each gate `approvers` to say who may decide it.
steps:
  legal:
    description: Legal checks the supplier's terms.
    execution: auto
    gate:
      blocks: branch
      message: May we buy from {{ run.params.supplier }}?

  finance:
    description: Finance names the cost centre, and may correct the amount.
    execution: auto
    gate:
      blocks: branch
      message: Pay {{ run.params.supplier }} €{{ run.params.amount }}?
      edit: true
      form:
        type: object
        required: [cost_centre]
        properties:
          cost_centre: { type: string, enum: [research, sales, support] }

  order:
    description: Place the order.
    execution: auto
    depends_on: [legal, finance]
    uses_service: books
    request: { method: POST, path: /orders }
    input_map:
      supplier: steps.legal.supplier
      amount: steps.finance.amount
      cost_centre: gates.finance.values.cost_centre
