#!/bin/sh
# Fetches iceberg-core from Maven Central, once, under MEANDER_SERVICES (.services).
set -eu
here=$(cd "$(dirname "$0")" && pwd)
folder=${MEANDER_SERVICES:-$here/../../.services}/iceberg
"$here/../../scripts/packages.sh" java
[ -f "$folder/Streams.class" ] ||
    mvn --batch-mode --quiet --file "$here/iceberg/pom.xml" dependency:copy-dependencies \
        -DoutputDirectory="$folder"
javac -nowarn -proc:none -cp "$folder/*" -d "$folder" "$here/iceberg/Streams.java"
