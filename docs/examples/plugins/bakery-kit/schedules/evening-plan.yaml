id: evening-plan
name: Evening plan
version: 1.0.0
type: scheduled
cronExpression: 30 17 * * 1-6
agentProfile: bakery-kit/planner
prompt: |
  Read today’s rows of the sales table.
  Propose tomorrow’s bake.
