# The runtime and the readers, and nothing else: neither VCS, and no system.
ARG TOOLBOX
ARG RUNTIME
ARG WHEELS
FROM $RUNTIME AS runtime
FROM $WHEELS AS wheels

FROM $TOOLBOX AS kit
COPY --from=runtime /opt/trialyard /opt/trialyard
COPY --from=wheels /site /site
COPY bundle.py relocate.py /
# tarfile would load the bzip2 and xz libraries in every trial, for nothing.
RUN cd /opt/trialyard/runtime/lib/python3.*/ && mv /site/* . && rm lib-dynload/_bz2* lib-dynload/_lzma* \
 && python3 -m compileall -q . && python3 /relocate.py /opt/trialyard/runtime
COPY oracles /modules/oracles
RUN python3 /bundle.py /modules

FROM scratch
COPY --from=kit /opt/trialyard /opt/trialyard
RUN ["/opt/trialyard/runtime/bin/python3", "-ISB", "-c", "import oracles.evaluate, oracles.git_packs, oracles.oak"]
