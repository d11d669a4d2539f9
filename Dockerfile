FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
COPY src src
RUN --mount=type=cache,target=/usr/local/cargo/registry cargo build --release --locked --bin nodevet

# The whole image: the binary, also under cluster-machine-approver's name, the libraries that it links,
# and the public CAs, for a kubeconfig that names none.
RUN install -D target/release/nodevet /rootfs/usr/bin/nodevet \
    && ln -s nodevet /rootfs/usr/bin/machine-approver \
    && ldd /rootfs/usr/bin/nodevet | grep -o '/[^ ]*' | xargs cp --parents --dereference -t /rootfs \
    && cp --parents /etc/ssl/certs/ca-certificates.crt /rootfs

FROM scratch
LABEL org.opencontainers.image.title="nodevet" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /rootfs /
COPY LICENSE /licenses/LICENSE
ENV PATH=/usr/bin
# A number, so that the kubelet can check runAsNonRoot. Any other UID works too.
USER 65532:65532
ENTRYPOINT ["/usr/bin/nodevet"]
