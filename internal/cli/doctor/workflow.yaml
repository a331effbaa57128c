id: stepwell-doctor
name: Stepwell doctor
description: Checks the hub. It is enabled only while `stepwell doctor` runs.
version: 1
params_schema:
  type: object
  required: [check]
  properties:
    check: {enum: [store, worker, scheduler]}
services:
  files: {adapter: filesystem}
steps:
  answer:
    description: Wait for the doctor.
    execution: agent
    when: run.params.check != scheduler
  probe:
    description: Ask for a file that is always refused. Only a worker can do the refusing.
    execution: auto
    when: run.params.check == worker
    uses_service: files
    operation: read
    input_map:
      path: {$literal: .stepwell-doctor}
