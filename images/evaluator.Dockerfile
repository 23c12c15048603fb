# The readers, and neither VCS.
ARG BASE
ARG RUNTIME
ARG WHEELS
FROM $RUNTIME AS runtime
FROM $WHEELS AS wheels

FROM $BASE
COPY --from=runtime /opt/trialyard /opt/trialyard
COPY --from=wheels /site /site
COPY oracles /site/oracles
RUN cd /opt/trialyard/runtime/lib/python3.* && mv /site/* . && mkdir /workspace \
 && python3 -m compileall -q -b . && find . -name '*.py' -delete
# pygit2 does not import without a folder to look for certificates in. It needs none of them.
ENV SSL_CERT_DIR=/opt
RUN ["/opt/trialyard/runtime/bin/python3", "-ISB", "-c", "import oracles.git, oracles.oak, pygit2"]
