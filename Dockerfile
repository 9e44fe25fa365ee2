FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY benches benches
COPY src src
COPY templates templates
RUN cargo build --release --locked && cp target/release/rowcall /rowcall

FROM debian:bookworm-slim
# PostgreSQL is here for `--database embedded`, which needs neither a standing cluster nor the JIT compiler.
# Versions are not pinned because Debian keeps only the newest of each package.
# hadolint ignore=DL3008
RUN mkdir -p /etc/postgresql-common/createcluster.d \
    && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/none.conf \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates git postgresql-15 tzdata \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* /usr/lib/postgresql/15/lib/bitcode /usr/lib/postgresql/15/lib/llvmjit* \
        /usr/lib/*/libLLVM* /usr/lib/*/libz3* \
    && useradd --create-home --uid 1000 rowcall \
    && install -d -o rowcall -g rowcall /project
COPY --from=build /rowcall /usr/local/bin/rowcall
# A container cannot tell who reads its output, so it shows no values unless the CI system or --show-values says so.
ENV ROWCALL_IN_IMAGE=1
USER 1000
WORKDIR /project
ENTRYPOINT ["rowcall"]
CMD ["--help"]
