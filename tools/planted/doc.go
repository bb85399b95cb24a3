// Package planted shows that the tests can fail. Each of its bugs takes away one rule that
// systems like this one have been known to break, and names the test that must notice.
// "make sim-bugs" plants them through an overlay, which leaves the tree as it is;
// "make test" checks only that each patch still applies and that its test exists.
package planted
