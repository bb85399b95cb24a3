// Package packaging tests what deploy/ ships, as an operator meets it: the .deb under a
// real systemd, the seccomp profile under runc, and a binary built from a clone.
//
// Whatever needs root runs on a machine: namespaces with a throwaway root, which leave the
// host's files, users and services alone. Read testdata/boot.sh first.
package packaging
