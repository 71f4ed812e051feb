# `recsys up RECIPE` applies this file. For your own Prefect server, see docs/operating.md:
#
#     RECSYS_RECIPE=/path/to/recipe.yaml prefect deploy --all
#
# With no recipe, the flows run the demo on simulated data.
name: recsys-pipeline

# The worker imports the flows from the installed package, so there is no code to fetch.
pull: []

definitions:
  common: &common
    tags: [recsys]
    concurrency_limit: 1
    parameters:
      recipe: "{{ $RECSYS_RECIPE }}"
    work_pool:
      name: recsys
      job_variables:
        env:
          PREFECT_FLOWS_HEARTBEAT_FREQUENCY: "30"
          PREFECT_LOGGING_EXTRA_LOGGERS: recsys_core,tasks
          DO_NOT_TRACK: "1"
          PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"

deployments:
  - <<: *common
    name: nightly
    entrypoint: flows.retrain:retrain
    schedules:
      - slug: nightly
        cron: "0 3 * * *"
        timezone: UTC

  - <<: *common
    name: new-data
    entrypoint: flows.retrain:retrain
    triggers:
      - expect: [recsys.data.arrived]

  - <<: *common
    name: on-demand
    entrypoint: flows.ingest:ingest

  - <<: *common
    name: on-demand
    entrypoint: flows.tune:tune

  - <<: *common
    name: on-demand
    entrypoint: flows.score:score
