ARG BASE
FROM $BASE
RUN apt-get update && apt-get install -y --no-install-recommends less nano vim-tiny
