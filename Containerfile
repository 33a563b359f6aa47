# docker buildx build --file Containerfile --platform linux/amd64,linux/arm64 --tag REGISTRY/drover:TAG --push .
# The first stage runs what `make image` runs, so both hold what image/contents.py lists. It needs no emulator.
FROM --platform=$BUILDPLATFORM docker.io/library/python:3.11-slim-bookworm AS build
ARG BUILDARCH
ARG TARGETARCH
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev \
      $([ "$BUILDARCH" = "$TARGETARCH" ] || echo "crossbuild-essential-$TARGETARCH")
WORKDIR /checkout
COPY . .
RUN pip install --constraint constraints.txt --editable '.[image]' \
 && python -m image --arch "$TARGETARCH" --root /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 PYTHONUNBUFFERED=1
LABEL org.opencontainers.image.title=drover org.opencontainers.image.version=0.2.0
USER 65532:65532
CMD ["drover", "--help"]
