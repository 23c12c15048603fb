ARG TOOLBOX
FROM $TOOLBOX AS fetch
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3-pip
ARG OPTIONS
COPY requirements.txt /
RUN pip install $OPTIONS --only-binary=:all: --no-compile --target /site -r /requirements.txt

FROM scratch
COPY --from=fetch /site /site
