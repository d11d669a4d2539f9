# A tag such as v0.1.0 publishes the image and the chart to this repository's own GitHub registry, and the command
# line as a GitHub release. docs/install.md says how to verify them.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  version:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag, the crate and the chart agree
        id: names
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" Cargo.toml
          grep -Fx "version: $version" charts/nodevet/Chart.yaml
          grep -Fx "appVersion: $version" charts/nodevet/Chart.yaml
          echo "version=$version" >>"$GITHUB_OUTPUT"
          echo "image=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  image:
    needs: [ci, version]
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      TAG: ${{ needs.version.outputs.image }}:${{ needs.version.outputs.version }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: |
          docker build --tag "$TAG" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm --network none "$TAG" --version
          docker push "$TAG"

  binaries:
    needs: [ci, version]
    strategy:
      matrix:
        include:
          # Static, so that they run on any distribution.
          - {target: x86_64-unknown-linux-musl, runner: ubuntu-24.04}
          - {target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm}
          - {target: x86_64-apple-darwin, runner: macos-15}
          - {target: aarch64-apple-darwin, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      VERSION: ${{ needs.version.outputs.version }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" && rustup default 1.95
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install --yes --no-install-recommends musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - run: cargo build --release --locked --bin nodevet --target "$TARGET"
      - if: matrix.target != 'x86_64-apple-darwin'
        run: |
          "target/$TARGET/release/nodevet" --version
      - run: |
          ln -s nodevet "target/$TARGET/release/kubectl-nodevet"
          tar -czf "nodevet-$VERSION-$TARGET.tar.gz" LICENSE README.md -C "target/$TARGET/release" nodevet kubectl-nodevet
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.target }}
          path: nodevet-*.tar.gz
          if-no-files-found: error

  publish:
    needs: [version, image, binaries]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
      # For the keyless signatures and the provenance.
      id-token: write
      attestations: write
    env:
      IMAGE: ${{ needs.version.outputs.image }}
      VERSION: ${{ needs.version.outputs.version }}
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: sigstore/cosign-installer@v3
      # Helm and cosign use Docker's login too.
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: actions/download-artifact@v4
        with:
          pattern: binary-*
          merge-multiple: true
          path: dist
      # From the lock file: a scanner finds no crate in a stripped binary.
      - uses: anchore/sbom-action@v0
        with:
          file: Cargo.lock
          format: spdx-json
          output-file: dist/nodevet-${{ env.VERSION }}.spdx.json
          upload-artifact: false
          upload-release-assets: false

      - name: Join the architectures under one tag
        id: image
        run: |
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
          digest=$(docker buildx imagetools inspect "$IMAGE:$VERSION" --format '{{json .Manifest}}' | jq -er .digest)
          echo "digest=$digest" >>"$GITHUB_OUTPUT"
      - name: Push the chart, pointed at that image
        id: chart
        run: |
          sed -i -e '/# No image is published/d' -e "s|repository: localhost/nodevet|repository: $IMAGE|" \
            charts/nodevet/values.yaml
          helm package charts/nodevet --destination dist
          helm push "dist/nodevet-$VERSION.tgz" "oci://${IMAGE%/*}/charts" 2>&1 | tee pushed
          digest=$(grep -o -m 1 'sha256:[0-9a-f]*' pushed)
          echo "name=${IMAGE%/*}/charts/nodevet" >>"$GITHUB_OUTPUT"
          echo "digest=$digest" >>"$GITHUB_OUTPUT"

      - name: Write the checksums, and sign them, the image and the chart
        working-directory: dist
        env:
          IMAGE_DIGEST: ${{ steps.image.outputs.digest }}
          CHART: ${{ steps.chart.outputs.name }}@${{ steps.chart.outputs.digest }}
        run: |
          sha256sum nodevet-* >SHA256SUMS
          cosign sign-blob --yes --bundle SHA256SUMS.sigstore.json SHA256SUMS
          cosign sign --yes --recursive "$IMAGE@$IMAGE_DIGEST"
          cosign attest --yes --type spdxjson --predicate "nodevet-$VERSION.spdx.json" "$IMAGE@$IMAGE_DIGEST"
          cosign sign --yes "$CHART"
      - name: The image's provenance
        uses: actions/attest-build-provenance@v2
        with:
          subject-name: ${{ env.IMAGE }}
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true
      - name: The chart's provenance
        uses: actions/attest-build-provenance@v2
        with:
          subject-name: ${{ steps.chart.outputs.name }}
          subject-digest: ${{ steps.chart.outputs.digest }}
          push-to-registry: true
      - name: The files' provenance
        uses: actions/attest-build-provenance@v2
        with:
          subject-path: dist/nodevet-*

      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
