# The supervisor with its own Python, tar and sh, so that a task's image needs none of them.
ARG TOOLBOX
FROM $TOOLBOX AS kit
WORKDIR /opt/trialyard/runtime
COPY relocate.py /
RUN mkdir bin lib && cp -L /usr/bin/python3 /bin/tar /bin/sh bin/ \
 && cp -rL /usr/lib/python3.* lib/ && cd lib/python3.* \
 && rm -rf config-* test lib2to3 pydoc_data sitecustomize.py && find . -name __pycache__ -prune -exec rm -r {} + \
 && python3 /relocate.py /opt/trialyard/runtime \
 && python3 -m compileall -q -b . && find . -name '*.py' -delete
COPY images /images
RUN cd lib/python3.* && cp -r /images . && python3 -m compileall -q -b images && rm images/*.py

FROM scratch
COPY --from=kit /opt/trialyard /opt/trialyard
