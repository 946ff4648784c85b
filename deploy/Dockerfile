# Build from the repository's top: docker build --file deploy/Dockerfile --tag hintsmith .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --profile dist --locked && cp target/dist/hintsmith /hintsmith

# The same Debian as above, for its C library.
FROM python:3.13-slim-bookworm
# uv fetches the wheels of dependencies. A project gets no suggestion unless its checker is here.
# pyright's extra brings Node.js, which it could not download from inside the sandbox.
RUN pip install --no-cache-dir --only-binary :all: uv==0.14.0 \
        mypy==2.5.0 'pyright[nodejs]==1.1.414' basedpyright==1.40.2 pyrefly==1.5.3 \
    && useradd --uid 10001 --user-group --home-dir /data --shell /usr/sbin/nologin hintsmith \
    && install --directory --owner 10001 --group 10001 --mode 0700 /data
COPY --from=build /hintsmith /usr/local/bin/hintsmith

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /data
ENV HINTSMITH_LISTEN=0.0.0.0:3000 \
    HINTSMITH_DATA_DIR=/data
VOLUME /data
EXPOSE 3000
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s \
    CMD ["python3", "-I", "-c", "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 3000); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["hintsmith"]
CMD ["serve"]
