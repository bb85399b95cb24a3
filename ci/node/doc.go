// Package node runs the millrace binary for a test, alone or as a cluster, on loopback
// ports that the kernel picks, and ends it with the test. Read Start and StartCluster first.
// A Realm adds TLS, logins and ACLs.
package node
