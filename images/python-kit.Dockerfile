# An agent's libraries with a Python of their own, so that the task's stays as it is.
ARG TOOLBOX
ARG WHEELS
FROM $WHEELS AS wheels

FROM $TOOLBOX AS kit
WORKDIR /opt/trialyard/cli
COPY relocate.py /
COPY --from=wheels /site packages
RUN mkdir bin lib && cp -L /usr/bin/python3 bin/ && cp -rL /usr/lib/python3.* lib/ && cd lib/python3.*/ \
 && rm -rf config-* test sitecustomize.py && mv ../../packages dist-packages && ln -s dist-packages site-packages \
 && mkdir ../python3 && ln -s $PWD/dist-packages ../python3/ \
 && python3 /relocate.py /opt/trialyard/cli \
 && (python3 -m compileall -qq -f -j0 --invalidation-mode unchecked-hash . || true)

FROM scratch
COPY --from=kit /opt/trialyard/cli /site
