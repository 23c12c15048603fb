# The supervisor with its own Python, tar and sh, so that a task's image needs none of them.
# Modules are compiled into one uncompressed zip: under some storage drivers, each file and folder that a
# new container touches costs as much as the import itself.
ARG TOOLBOX
FROM $TOOLBOX AS kit
WORKDIR /opt/trialyard/runtime
COPY relocate.py /
RUN mkdir bin && cp -L /usr/bin/python3 /bin/tar /bin/sh bin/ && cp -rL /usr/lib/python3.*/ /modules \
 && version=$(basename /usr/lib/python3.*/) && mkdir -p lib/$version && mv /modules/lib-dynload lib/$version/ \
 && python3 /relocate.py $PWD \
 && cd /modules && rm -rf config-* test lib2to3 pydoc_data sitecustomize.py
COPY bundle.py /
COPY images /modules/images
RUN python3 /bundle.py /modules

FROM scratch
COPY --from=kit /opt/trialyard /opt/trialyard
