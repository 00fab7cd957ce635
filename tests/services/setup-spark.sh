#!/bin/sh
# Installs PySpark into VENV (.venv), and fetches Delta Lake's jars from Maven Central, once, under
# MEANDER_SERVICES (.services).
set -eu
here=$(cd "$(dirname "$0")" && pwd)
folder=${MEANDER_SERVICES:-$here/../../.services}/spark
"$here/../../scripts/packages.sh" java
"${VENV:-$here/../../.venv}/bin/python" -m pip install --quiet --requirement "$here/spark/requirements.txt"
cmp -s "$here/spark/pom.xml" "$folder/pom.xml" && exit 0
rm -rf "$folder"
mvn --batch-mode --quiet --file "$here/spark/pom.xml" dependency:copy-dependencies \
    -DincludeScope=runtime -DoutputDirectory="$folder"
cp "$here/spark/pom.xml" "$folder"
