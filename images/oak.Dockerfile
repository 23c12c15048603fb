ARG TOOLBOX
ARG BINARY
FROM $BINARY AS binary

FROM $TOOLBOX AS kit
WORKDIR /opt/trialyard/oak
COPY relocate.py /
COPY --from=binary /oak bin/oak
RUN sha256sum bin/oak > sha256 && python3 /relocate.py $PWD && OAK_NO_UPDATE_CHECK=1 bin/oak --version

FROM scratch
COPY --from=kit /opt/trialyard /opt/trialyard
