# Every image is an argument, so that scripts/image can build this offline from stand-ins.
ARG RUST_IMAGE=pinned-rust
ARG OPENTOFU_IMAGE=pinned-opentofu
ARG PULUMI_IMAGE=pinned-pulumi
ARG NODE_IMAGE=pinned-node
ARG MISE_IMAGE=pinned-mise
ARG CONFTEST_IMAGE=pinned-conftest
ARG PYTHON_IMAGE=pinned-python

# The defaults are stages, because Dependabot updates only what a FROM line spells out.
FROM docker.io/library/rust:1.95.0-slim-bookworm AS pinned-rust
FROM ghcr.io/opentofu/opentofu:1.12.6-minimal AS pinned-opentofu
FROM docker.io/pulumi/pulumi-base:3.263.0 AS pinned-pulumi
FROM docker.io/library/node:22.22.3-bookworm-slim AS pinned-node
FROM docker.io/jdxcode/mise:2026.5.16 AS pinned-mise
FROM docker.io/openpolicyagent/conftest:v0.68.0 AS pinned-conftest
FROM docker.io/library/python:3.12.12-slim-trixie AS pinned-python

FROM ${RUST_IMAGE} AS build
WORKDIR /build
# The dependencies get a layer of their own, which a change to the sources leaves cached.
COPY Cargo.toml Cargo.lock ./
RUN mkdir src && echo 'fn main() {}' >src/main.rs && cargo build --release --locked && rm -r src
COPY src src
RUN touch src/main.rs && cargo build --release --locked

FROM ${OPENTOFU_IMAGE} AS opentofu
FROM ${PULUMI_IMAGE} AS pulumi
FROM ${NODE_IMAGE} AS node
FROM ${MISE_IMAGE} AS mise
FROM ${CONFTEST_IMAGE} AS conftest

FROM ${PYTHON_IMAGE}
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates curl git libatomic1 make openssh-client unzip \
 && rm -rf /var/lib/apt/lists/*
# The workspace belongs to the runner's user, and git refuses another user's repository.
# ssh trusts GitHub's published host key, and no other host that the job does not name.
RUN git config --system --add safe.directory '*' \
 && echo 'github.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl' >/etc/ssh/ssh_known_hosts \
 && printf 'StrictHostKeyChecking yes\nBatchMode yes\n' >/etc/ssh/ssh_config.d/sluiceway.conf
COPY --from=opentofu /usr/local/bin/tofu /usr/local/bin/
COPY --from=mise /usr/local/bin/mise /usr/local/bin/
COPY --from=conftest /conftest /usr/local/bin/
COPY --from=pulumi /pulumi/bin /opt/pulumi
COPY --from=node /usr/local /opt/node
# A job that sets PATH replaces the image's, so the binary adds these directories back.
ENV SLUICEWAY_IMAGE_PATH=/usr/local/bin:/usr/bin:/bin:/opt/pulumi:/opt/node/bin
ENV PATH=${SLUICEWAY_IMAGE_PATH}
# Node's image links yarn to a directory that is not copied. Poetry's own packages stay apart from a project's.
RUN rm -f /opt/node/bin/yarn /opt/node/bin/yarnpkg \
 && npm install --global --prefix /opt/node --cache /tmp/npm yarn@1.22.22 pnpm@10.33.0 \
 && python3 -m venv /opt/python-tools \
 && /opt/python-tools/bin/pip install --no-cache-dir poetry==2.5.1 uv==0.12.21 \
 && ln -s /opt/python-tools/bin/poetry /opt/python-tools/bin/uv /usr/local/bin/ \
 && rm -rf /tmp/npm
RUN export HOME=/tmp/check PULUMI_SKIP_UPDATE_CHECK=true MISE_OFFLINE=1 CI=true \
 && tofu version && pulumi version && node --version && npm --version && python3 --version && mise --version \
 && yarn --version && pnpm --version && uv --version && poetry --version && curl --version && unzip -v \
 && conftest --version && make --version && ssh -V \
 && rm -rf /tmp/check
COPY --from=build /build/target/release/sluiceway /usr/local/bin/
LABEL org.opencontainers.image.source=https://github.com/sluiceway/action \
      org.opencontainers.image.licenses=Apache-2.0
# No shell stands between the runner and the binary: dash drops variables such as INPUT_GITHUB-TOKEN.
ENTRYPOINT ["/usr/local/bin/sluiceway"]
