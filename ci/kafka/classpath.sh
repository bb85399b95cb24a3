#!/usr/bin/env bash
# Prints a Java class path with Apache Kafka's broker, tools and client, or with what
# the pom.xml in its argument names. The first call fetches the jars with Maven
# into the user's cache.
set -euo pipefail

pom=${1:-$(dirname "$0")/pom.xml}
jars=${XDG_CACHE_HOME:-$HOME/.cache}/millrace/kafka-$(sha256sum <"$pom" | cut -c1-12)

if [ ! -d "$jars" ]; then
	mkdir -p "$(dirname "$jars")"
	partial=$(mktemp -d "$jars.XXXXXX")
	trap 'rm -rf "$partial"' EXIT
	mvn --batch-mode --quiet --file "$pom" dependency:copy-dependencies -DoutputDirectory="$partial" >&2
	# Another caller may have finished first.
	mv -T "$partial" "$jars" || [ -d "$jars" ]
fi
echo "$jars/*"
