#!/bin/sh
# Builds a program that reads and writes encrypted streams with iceberg-core.
exec "$(dirname "$0")/java-program.sh" iceberg Streams
