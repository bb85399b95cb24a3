// Package planted shows that the cluster's random test can fail. Its test builds the
// simulator with one bug at a time, through an overlay that leaves the tree as it is,
// and needs the history's checks to catch each. It runs under "make sim-bugs".
package planted
