// Package faults holds a streams application to exact results while its instances and brokers fail.
//
// One topology (topology_test.go) runs on a seeded input (feed_test.go). A model that shares no code
// with the library says what every output must hold (model_test.go). storm_test.go strikes real
// processes at random, and moments_test.go strikes chosen requests of a commit.
//
//	go test ./streams/faults -run Storm -duration 4m -seed 7
package faults
