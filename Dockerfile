FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo install --locked --path . --target-dir target --root /out \
    && mkdir -m 700 /out/data

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/token-ledger /usr/local/bin/
COPY --from=build --chown=65532:65532 /out/data /data
ENV TOKEN_LEDGER_DATA_DIR=/data \
    TOKEN_LEDGER_LISTEN=0.0.0.0:7420 \
    TOKEN_LEDGER_LOG_FORMAT=json
USER 65532:65532
VOLUME /data
EXPOSE 7420
ENTRYPOINT ["token-ledger"]
CMD ["serve"]
