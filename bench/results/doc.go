// Package results is the JSON file that the benchmark suite writes and the report
// reads. A Run holds one Sample for each scenario, variant, contender and round.
//
// names.go says what each scenario does and who runs it, and metrics.go what each
// figure means. A run may be partial: any sample, and any metric, may be absent.
package results
