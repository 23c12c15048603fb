ARG REGISTRY
FROM ${REGISTRY}rust:1.100-bookworm AS compile
ARG VERSION
# The published lock file can name crates that are no longer on offer.
RUN cargo install oakvcs-cli --version "$VERSION" --root /out --locked \
 || cargo install oakvcs-cli --version "$VERSION" --root /out

FROM scratch
COPY --from=compile /out/bin/oak /oak
