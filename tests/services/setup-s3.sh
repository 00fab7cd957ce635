#!/bin/sh
# Installs MinIO from conda-forge, once, under MEANDER_SERVICES (.services).
set -eu
prefix=${MEANDER_SERVICES:-$(cd "$(dirname "$0")/../.." && pwd)/.services}/minio
[ ! -x "$prefix/bin/minio" ] || exit 0
if ! command -v micromamba >/dev/null; then
    echo "The S3 tests need MinIO: install micromamba, or put minio in $prefix/bin" >&2
    exit 1
fi
micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge 'minio-server>=2025.01'
