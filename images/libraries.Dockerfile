# A base, plus wheels where its Python finds them. Their scripts name the Python that fetched them, in one of two ways.
ARG BASE
ARG WHEELS
FROM $WHEELS AS wheels

FROM $BASE
COPY --from=wheels /site /tmp/site
RUN site=$(python3 -c 'import site; print(site.getsitepackages()[0])') && mkdir -p $site /tmp/site/bin \
 && find /tmp/site/bin -type f -exec sed -i -E -e '1s|^#!.*python.*|#!/usr/bin/python3|' \
    -e "2s|^('''exec') .* (\"[$]0\")|\1 python3 \2|" {} + \
 && cp -a /tmp/site/bin /usr/local/ && rm -r /tmp/site/bin && cp -a /tmp/site/. $site && rm -r /tmp/site \
 && (python3 -m compileall -qq --invalidation-mode unchecked-hash $site || true)
