#!/bin/sh
# Builds the launcher of Hadoop's mini-cluster.
exec "$(dirname "$0")/java-program.sh" hdfs Cluster
