// Package balance plans where a cluster's replicas and preferred leaders go. It
// does no IO, and the same input gives the same plan.
//
// A plan has three aims, each of which yields to those before it: every
// partition is spread over the racks, the nodes hold equal numbers, and few
// replicas are copied. It meets them exactly, as a minimum-cost flow does. Among
// plans that are as good, it leans to one that spreads each topic.
//
// Read plan.go first; deal.go holds the search.
package balance
