ARG BASE
FROM $BASE
COPY files/ /opt/trialyard/agent/
