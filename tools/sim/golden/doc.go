// Package golden keeps data directories that released versions wrote, and holds today's
// code to reading them. It has only tests.
//
// A fixture is testdata/EDITION-STORY.zip, a node's disks, and EDITION-STORY.txt, all that
// they hold in words. Neither ever changes. The simulator writes the disks, from a seed, and
// a real node opens them. They are dated in the year 2200, so nothing in them expires.
//
// To add an edition, put what is new into story_test.go and transcript_test.go, run
//
//	go test ./tools/sim/golden -run WriteEdition -edition 2
//
// and read the new transcripts against the stories before you commit them.
package golden
