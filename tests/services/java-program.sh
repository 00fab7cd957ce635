#!/bin/sh
# java-program.sh FOLDER CLASS: fetches what FOLDER/pom.xml names from Maven Central, once, and
# compiles FOLDER/CLASS.java against it, under MEANDER_SERVICES (.services).
set -eu
here=$(cd "$(dirname "$0")" && pwd)
output=${MEANDER_SERVICES:-$here/../../.services}/$1
"$here/../../scripts/packages.sh" java
[ -f "$output/$2.class" ] ||
    mvn --batch-mode --quiet --file "$here/$1/pom.xml" dependency:copy-dependencies \
        -DoutputDirectory="$output"
javac -nowarn -proc:none -cp "$output/*" -d "$output" "$here/$1/$2.java"
