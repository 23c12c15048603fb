# A task's image, plus an agent's CLI. The check fails the build if the CLI cannot run there.
ARG BASE
ARG KIT
FROM $KIT AS kit

FROM $BASE
ARG CHECK
COPY --from=kit /site /opt/trialyard/cli
RUN bash -c "$CHECK"
