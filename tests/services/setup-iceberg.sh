#!/bin/sh
# Fetches iceberg-core from Maven Central, once, under MEANDER_SERVICES (.services).
set -eu
here=$(cd "$(dirname "$0")" && pwd)
folder=${MEANDER_SERVICES:-$here/../../.services}/iceberg
if ! command -v mvn >/dev/null || ! command -v javac >/dev/null; then
    echo "The Iceberg test needs Maven and a JDK (on Debian: maven, default-jdk-headless)" >&2
    exit 1
fi
[ -f "$folder/Streams.class" ] ||
    mvn --batch-mode --quiet --file "$here/iceberg/pom.xml" dependency:copy-dependencies \
        -DoutputDirectory="$folder"
javac -nowarn -proc:none -cp "$folder/*" -d "$folder" "$here/iceberg/Streams.java"
