# Build from the root of the repository: docker build -f deploy/Dockerfile -t ratelog .
# The tests do not run this file, since they have no container runtime.
FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags=-s -o /out/ratelog ./cmd/ratelog && mkdir /out/spans

# This base has the certificates that providers' addresses need, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/ratelog /ratelog
COPY --from=build --chown=65532:65532 /out/spans /spans
USER 65532:65532
ENTRYPOINT ["/ratelog"]
