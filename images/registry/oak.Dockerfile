ARG REGISTRY
FROM ${REGISTRY}rust:1.100-bookworm AS compile
ARG VERSION
COPY compile-oak.sh /
RUN sh /compile-oak.sh "$VERSION" /out

FROM scratch
COPY --from=compile /out/bin/oak /oak
