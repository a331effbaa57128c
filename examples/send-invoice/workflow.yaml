# Shows: going on with a mended workflow. The path in `send` is wrong on purpose, so a run fails after making its invoice.
# Change /invoice/ to /invoices/ there, and the run goes on without making a second one:
#   stepwell workflow register examples/send-invoice
#   stepwell run retry RUN --version current
id: send-invoice
name: Send an invoice
version: 1
description: Makes an invoice, and sends it to the customer.

params_schema:
  type: object
  required: [customer, amount]
  properties:
    customer: { type: string, examples: [Example Paper] }
    amount: { type: number, minimum: 1 }

services:
  books: { adapter: books }

steps:
  make:
    description: Make the invoice.
    execution: auto
    uses_service: books
    request: { method: POST, path: /invoices }
    input_map: { customer: run.params.customer, amount: run.params.amount }

  send:
    description: Send it.
    execution: auto
    depends_on: [make]
    uses_service: books
    request: { method: POST, path: "/invoice/{{ steps.make.body.id }}/send" }
