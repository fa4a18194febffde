# Builds one abi3 wheel a platform, and the source distribution. Each must score a clip before it is attached to a draft release.
#
# This workflow has not been run yet. Its build and its check have been tried on Linux x86-64 only, outside the manylinux
# container. Linux on Arm, macOS and Windows are untried.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: source, os: ubuntu-latest, command: sdist }
          - { name: linux-x86-64, os: ubuntu-latest, command: build }
          - { name: linux-arm64, os: ubuntu-24.04-arm, command: build }
          - { name: macos-arm64, os: macos-latest, command: build }
          - { name: windows-x86-64, os: windows-latest, command: build }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - uses: PyO3/maturin-action@v1
        with:
          command: ${{ matrix.command }}
          args: --out dist
          manylinux: "2_28"
          rust-toolchain: "1.100"
      - uses: astral-sh/setup-uv@v8.1.0
      - name: Score a clip
        shell: bash
        run: uv run --no-project --isolated --with dist/* scripts/check_install.py
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --repo "$GITHUB_REPOSITORY" --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
