ARG TOOLBOX
FROM $TOOLBOX AS kit
WORKDIR /opt/trialyard/git
COPY relocate.py /
COPY gitconfig .
RUN mkdir bin templates && cp -a /usr/lib/git-core . && ln -s ../git-core/git bin/git \
 && cp -r /usr/share/git-core/templates/info templates/ && mkdir templates/hooks \
 && sha256sum bin/git > sha256 && python3 /relocate.py $PWD && bin/git --version

FROM scratch
COPY --from=kit /opt/trialyard /opt/trialyard
