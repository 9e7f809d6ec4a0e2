name: Release
on: workflow_dispatch
permissions: {}
concurrency: release
env:
  IMAGE: ghcr.io/sluiceway/action

jobs:
  version:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: scripts/release version

  checks:
    needs: version
    uses: ./.github/workflows/ci.yml
    permissions:
      contents: read

  binary:
    needs: checks
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95.0 --profile minimal
      - if: runner.os == 'macOS'
        run: cargo +1.95.0 build --release --locked
      - name: Build against glibc 2.28, so that the binary runs on older systems too
        if: runner.os == 'Linux'
        run: |
          docker run --rm --user "$(id -u):$(id -g)" --volume "$PWD:/src" --workdir /src \
            --volume "$(rustc +1.95.0 --print sysroot):/rust:ro" --env CARGO_HOME=/src/target/cargo \
            --env RUSTC=/rust/bin/rustc "quay.io/pypa/manylinux_2_28_$(uname -m)" /rust/bin/cargo build --release --locked
      - run: scripts/release archive target/release/sluiceway dist
      - uses: actions/upload-artifact@v6
        with:
          name: binary-${{ matrix.runner }}
          path: dist/

  image:
    needs: checks
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker buildx create --use
          docker buildx build --provenance=mode=max --metadata-file built.json \
            --output "type=image,name=$IMAGE,push-by-digest=true,name-canonical=true,push=true" .
          mkdir digests
          touch "digests/$(jq -r '."containerimage.digest" | ltrimstr("sha256:")' built.json)"
      - uses: actions/upload-artifact@v6
        with:
          name: digest-${{ matrix.runner }}
          path: digests/

  publish:
    needs: [binary, image]
    runs-on: ubuntu-latest
    permissions:
      attestations: write
      contents: write
      id-token: write
      packages: write
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          pattern: binary-*
          path: dist
          merge-multiple: true
      - uses: actions/download-artifact@v7
        with:
          pattern: digest-*
          path: digests
          merge-multiple: true
      - name: Join the two images
        id: image
        env:
          TOKEN: ${{ github.token }}
        run: |
          version=$(scripts/release version)
          parts=()
          for file in digests/*; do parts+=("$IMAGE@sha256:${file#digests/}"); done
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$version" "${parts[@]}"
          digest=$(docker buildx imagetools inspect "$IMAGE:$version" --format '{{json .Manifest}}' | jq -r .digest)
          echo "digest=$digest" >>"$GITHUB_OUTPUT"
      - uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ env.IMAGE }}
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true
      - uses: actions/attest-build-provenance@v3
        with:
          subject-path: dist/*.tar.gz
      - name: Tag and publish
        env:
          DIGEST: ${{ steps.image.outputs.digest }}
          GH_TOKEN: ${{ github.token }}
        run: |
          tag=v$(scripts/release version)
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          scripts/release commit "$IMAGE@$DIGEST" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$tag" dist >tags
          gh auth setup-git
          git push origin "refs/tags/$tag"
          gh release create "$tag" --verify-tag --generate-notes dist/*
          # The major tag moves last, once the binaries that it points to can be downloaded.
          tail -n +2 tags | while read -r major; do git push --force origin "refs/tags/$major"; done
