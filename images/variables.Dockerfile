# A base, plus the ENV lines that are appended to this file.
ARG BASE
FROM $BASE
