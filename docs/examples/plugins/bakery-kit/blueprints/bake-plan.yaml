id: bake-plan
name: Bake plan
description: Drafts the quantities for one day, and waits for approval before ordering.
version: 1.0.0
domain: work
tags: [bakery]
pattern: checkpoint
variables:
  - id: day
    label: Day to plan
    type: text
    required: true
steps:
  - name: Draft quantities
    profileId: bakery-kit/planner
    promptTemplate: From the sales table, propose what to bake on {{day}}.
    requiresApproval: false
  - name: Order ingredients
    profileId: operations-coordinator
    promptTemplate: Write the order to the mill that the plan for {{day}} needs.
    requiresApproval: true
