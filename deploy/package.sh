#!/usr/bin/env bash
# Usage: package.sh [amd64] [arm64]
# Writes a static binary and a .deb for each architecture, and their checksums, to
# $DIST (dist). $VERSION overrides the version that git gives. $MAINTAINER, as
# "NAME <ADDRESS>", is whoever answers for the packages.
set -euo pipefail
umask 022
export LC_ALL=C TZ=UTC

dist=$(realpath -m "${DIST:-$(dirname "$0")/../dist}")
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- amd64 arm64

fail() {
	echo "package.sh: $*" >&2
	exit 1
}

# A tag such as v1.2.0-rc1 gives 1.2.0~rc1. A later commit adds its time and hash,
# so that dpkg sorts builds in the order of their commits.
version_from_git() {
	local tag version
	tag=$(git describe --tags --match 'v[0-9]*' --abbrev=0 2>/dev/null) || tag=v0.0.0
	version=$(tr - '~' <<<"${tag#v}")
	git describe --tags --match "$tag" --exact-match &>/dev/null ||
		version+=$(git log -1 --date=format-local:%Y%m%d%H%M%S --format=+git%cd.%h) || return
	git diff --quiet HEAD || version+=+dirty
	echo "$version"
}

# build ARCH leaves that binary in $work/ARCH.
build() {
	[ -e "$work/$1" ] || CGO_ENABLED=0 GOOS=linux GOARCH=$1 \
		go build -trimpath -ldflags "-s -w -X millrace/tools/cli.version=$version" -o "$work/$1" ./cmd/millrace
}

# put FILE installs stdin as FILE of the package.
put() { install -D -m 644 /dev/stdin "$work/common/$1"; }

linked_licences() {
	local module dir
	while read -r module dir; do
		printf '\n==== %s\n\n' "$module"
		find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) -print0 | sort -z | xargs -0r cat
	done < <(
		echo "Go $(go env GOROOT)"
		CGO_ENABLED=0 go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/millrace | sort -u
	)
}

# fill FILE prints FILE with its @NAMES@ replaced.
fill() {
	sed -e "s/@VERSION@/$version/" -e "s/@ARCH@/${arch-}/" -e "s/@SIZE@/${size-}/" \
		-e "s/@DATE@/$(date -R -d "@$SOURCE_DATE_EPOCH")/" \
		-e "s/@MAINTAINER@/$(sed 's|[\\/&]|\\&|g' <<<"$maintainer")/" "$1"
}

# stage_manual puts the pages side by side. A link to what the package lacks becomes a path in the source.
stage_manual() {
	local file doc=usr/share/doc/millrace
	sed 's|](docs/|](|g' BENCHMARKS.md | put $doc/BENCHMARKS.md
	for file in docs/*.md; do
		sed -E -e 's|]\(\.\./BENCHMARKS|](BENCHMARKS|g' \
			-e 's|\[([^]]*)]\(\.\./deploy/(monitoring[^)]*)\)|\1 (`/usr/share/millrace/\2`)|g' \
			-e 's|\[([^]]*)]\(\.\./([^)#]*)[^)]*\)|\1 (`\2` in the source)|g' "$file" | put "$doc/${file#docs/}"
	done
	for file in docs/*.png docs/bench/*; do
		put "$doc/${file#docs/}" <"$file"
	done
}

# stage_common gathers the files that every architecture shares.
stage_common() {
	local host file
	host=$(go env GOHOSTARCH)
	build "$host"
	"$work/$host" completion bash | put usr/share/bash-completion/completions/millrace
	"$work/$host" completion zsh | put usr/share/zsh/vendor-completions/_millrace
	"$work/$host" completion fish | put usr/share/fish/vendor_completions.d/millrace.fish
	put etc/millrace/millrace.yaml <deploy/millrace.yaml
	put lib/systemd/system/millrace.service <deploy/millrace.service
	put usr/share/millrace/seccomp.json <deploy/seccomp.json
	for file in deploy/monitoring/*; do
		[[ $file == *[._-]test.* || $file == *.go ]] || put "usr/share/millrace/monitoring/${file##*/}" <"$file"
	done
	stage_manual
	put usr/share/doc/millrace/copyright <deploy/debian/copyright
	linked_licences | put usr/share/doc/millrace/third-party-notices
	fill deploy/debian/changelog | gzip -9n | put usr/share/doc/millrace/changelog.gz
	put usr/share/lintian/overrides/millrace <deploy/debian/lintian-overrides
}

# pack ARCH writes that architecture's binary and package to $dist.
pack() {
	local arch=$1 root=$work/deb-$1 size
	build "$arch"
	install -m 755 "$work/$arch" "$dist/millrace_${version}_linux_$arch"
	cp -a "$work/common" "$root"
	install -D -m 755 "$work/$arch" "$root/usr/bin/millrace"
	size=$(du -sk --apparent-size "$root" | cut -f1)
	install -D -m 755 -t "$root/DEBIAN" deploy/debian/{postinst,prerm,postrm}
	fill deploy/debian/control >"$root/DEBIAN/control"
	echo /etc/millrace/millrace.yaml >"$root/DEBIAN/conffiles"
	(cd "$root" && find lib usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$dist/millrace_${version}_$arch.deb" >/dev/null
}

for name; do
	[[ $name == amd64 || $name == arm64 ]] || fail "\"$name\" is not amd64 or arm64"
done
version=${VERSION:-$(version_from_git)} || fail "git cannot tell the version; give one, as in VERSION=1.0.0"
[[ $version =~ ^[0-9][0-9A-Za-z.+~]*$ ]] || fail "\"$version\" is no version; start with a digit, and use only letters, digits and . + ~"
maintainer=${MAINTAINER:-Local build <root@localhost>}
[[ $maintainer =~ ^[^\<\>[:cntrl:]]+\ \<[^\<\>[:space:]]+@[^\<\>[:space:]]+\>$ ]] || fail "MAINTAINER is \"$maintainer\"; give NAME <ADDRESS>"
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$dist"
stage_common
for name; do
	pack "$name"
done
cd "$dist"
sha256sum millrace_"$version"_* | tee SHA256SUMS
