# A Prefect automation. Where worker and flow die together, nothing else would end the run and free
# its deployment's slot. `recsys up` creates it.
name: "recsys: mark silent runs as crashed"
trigger:
  type: event
  posture: Proactive
  match: {prefect.resource.id: prefect.flow-run.*}
  match_related: {prefect.resource.role: tag, prefect.resource.id: prefect.tag.recsys}
  after: [prefect.flow-run.heartbeat]
  expect: [prefect.flow-run.*]
  for_each: [prefect.resource.id]
  within: 90
actions:
  - {type: change-flow-run-state, state: CRASHED, message: No heartbeat for 90 seconds.}
