# The readers, and neither VCS.
ARG BASE
ARG RUNTIME
ARG WHEELS
FROM $RUNTIME AS runtime
FROM $WHEELS AS wheels

FROM $BASE
COPY --from=runtime /opt/trialyard /opt/trialyard
COPY --from=wheels /site /site
RUN cd /opt/trialyard/runtime/lib/python3.*/ && mv /site/* . && python3 -m compileall -q . && mkdir /workspace
COPY bundle.py /
COPY oracles /modules/oracles
RUN python3 /bundle.py /modules
# pygit2 does not import without a folder to look for certificates in. It needs none of them.
ENV SSL_CERT_DIR=/opt
RUN ["/opt/trialyard/runtime/bin/python3", "-ISB", "-c", "import oracles.git, oracles.oak, pygit2"]
