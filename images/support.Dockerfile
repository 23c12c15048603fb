ARG BASE
FROM $BASE
COPY files/ /opt/case/
