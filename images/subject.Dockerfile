# A task's image, plus the supervisor and one VCS. The base needs no shell and no particular libc.
ARG BASE
ARG RUNTIME
ARG VCS
FROM $RUNTIME AS runtime
FROM $VCS AS vcs

FROM $BASE
USER 0
COPY --from=vcs /opt/trialyard /opt/trialyard
COPY --from=runtime /opt/trialyard /opt/trialyard
COPY prepare.py /opt/trialyard/
RUN ["/opt/trialyard/runtime/bin/python3", "-ISB", "/opt/trialyard/prepare.py"]
