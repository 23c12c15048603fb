ARG TOOLBOX
FROM $TOOLBOX AS kit
WORKDIR /opt/trialyard/git
COPY relocate.py /
RUN mkdir bin templates && cp -a /usr/lib/git-core . && ln -s ../git-core/git bin/git \
 && cp -r /usr/share/git-core/templates/info templates/ && mkdir templates/hooks \
 && printf '[user]\n\tname = agent\n\temail = agent@trial.invalid\n' > gitconfig \
 && sha256sum bin/git > sha256 && python3 /relocate.py $PWD && bin/git --version

FROM scratch
COPY --from=kit /opt/trialyard /opt/trialyard
