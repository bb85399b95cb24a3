// Package report turns a benchmark run into the tables and plots of BENCHMARKS.md
// (Write), and into tables for a terminal (Summary and Compare).
//
// A figure is the median of a case's rounds, and its spread is their range. A ratio
// is of two medians. A case with a failed round gives no verdict, ratio or plotted
// point, since its other rounds would flatter it.
//
// Read targets.go first: it and groups.go hold every threshold. scenarios.go lays out the tables.
// The package links a plotting library and its fonts, so the broker must not import it.
package report
