ARG BASE
ARG WHEELS
FROM $WHEELS AS wheels

FROM $BASE
COPY --from=wheels /site /site
