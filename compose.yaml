# docker compose run --build --rm controller
services:
  controller:
    build:
      context: .
      dockerfile: images/controller.Dockerfile
      args:
        BASE: ${TRIALYARD_CONTROLLER_BASE:-python:3.12-slim}
    command: [demo]
    init: true
    network_mode: none
    environment:
      - TRIALYARD_BOOTSTRAP
      - TRIALYARD_REGISTRY
    volumes:
      # This gives the controller the run of the Engine's host. Trials get no mount from the host.
      - /var/run/docker.sock:/var/run/docker.sock
      - results:/work/results

volumes:
  results:
