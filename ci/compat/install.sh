#!/usr/bin/env bash
# Prints a directory with the clients for Python (venv) and Node.js (node_modules).
# The first call installs them into the user's cache.
set -euo pipefail
cd "$(dirname "$0")/testdata"

pins=$({ cat requirements.txt package-lock.json; python3 -VV; } | sha256sum | cut -c1-12)
clients=${XDG_CACHE_HOME:-$HOME/.cache}/millrace/clients-$pins

if [ ! -d "$clients" ]; then
	mkdir -p "$(dirname "$clients")"
	partial=$(mktemp -d "$clients.XXXXXX")
	trap 'rm -rf "$partial"' EXIT
	python3 -m venv "$partial/venv" >&2
	"$partial/venv/bin/python" -m pip install --quiet --disable-pip-version-check \
		--no-deps --only-binary :all: --requirement requirements.txt >&2
	cp package.json package-lock.json "$partial"
	(cd "$partial" && npm ci --ignore-scripts --no-audit --no-fund >&2)
	# Another caller may have finished first.
	mv -T "$partial" "$clients" || [ -d "$clients" ]
fi
echo "$clients"
