# docker compose run --build --rm controller    the mock campaign
# docker compose run --build --rm rehearsal     a real CLI against the scripted provider
x-trialyard: &trialyard
  build:
    context: .
    dockerfile: images/controller.Dockerfile
    args:
      BASE: ${TRIALYARD_CONTROLLER_BASE:-python:3.12-slim}
  init: true
  network_mode: none
  environment:
    TRIALYARD_BOOTSTRAP:
    TRIALYARD_REGISTRY:
    REHEARSAL_KEY: made-up
  volumes:
    # This gives the controller the run of the Engine's host. Trials get no mount from the host.
    - /var/run/docker.sock:/var/run/docker.sock
    - results:/work/results

services:
  controller:
    <<: *trialyard
    command: [demo]

  provider:
    <<: *trialyard
    profiles: [rehearsal]
    command: provider --campaign-dir results/rehearsal
    volumes:
      - results:/work/results:ro

  rehearsal:
    <<: *trialyard
    profiles: [rehearsal]
    command: run --manifest /opt/trialyard/catalog/campaigns/rehearsal.toml --campaign-dir results/rehearsal --enable-real
    network_mode: service:provider  # they share a loopback, and have no other network

volumes:
  results:
