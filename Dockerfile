# docker build --build-arg VERSION=v0.1.0 -t registry.example/nodekit:v0.1.0 .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
# The tag is explained in the Makefile.
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -tags kustomize_disable_go_plugin_support \
    -ldflags "-s -w -X github.com/nodekit/nodekit/internal/cli.version=$VERSION" \
    -o /nodekit ./cmd/nodekit

FROM scratch
# For a cluster whose certificate comes from a public authority.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /nodekit /
USER 65532:65532
ENTRYPOINT ["/nodekit"]
