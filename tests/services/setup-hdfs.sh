#!/bin/sh
# Fetches Hadoop's mini-cluster from Maven Central, once, under MEANDER_SERVICES (.services).
set -eu
here=$(cd "$(dirname "$0")" && pwd)
folder=${MEANDER_SERVICES:-$here/../../.services}/hdfs
"$here/../../scripts/packages.sh" java
[ -f "$folder/Cluster.class" ] ||
    mvn --batch-mode --quiet --file "$here/hdfs/pom.xml" dependency:copy-dependencies \
        -DoutputDirectory="$folder"
javac -nowarn -proc:none -cp "$folder/*" -d "$folder" "$here/hdfs/Cluster.java"
