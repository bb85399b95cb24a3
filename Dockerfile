# docs/install.md says how to run this image with the ring.

FROM --platform=$BUILDPLATFORM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X millrace/tools/cli.version=$VERSION" \
      -o /out/millrace ./cmd/millrace && mkdir -p /out/state/millrace

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/millrace /usr/bin/millrace
COPY --from=build --chown=9092:9092 /out/state /var/lib
USER 9092:9092
ENV MILLRACE_DATA_DIR=/var/lib/millrace
ENV MILLRACE_LISTEN=0.0.0.0:9092
ENV MILLRACE_HTTP=0.0.0.0:9640
VOLUME /var/lib/millrace
EXPOSE 9092 9640
ENTRYPOINT ["/usr/bin/millrace"]
CMD ["serve"]
