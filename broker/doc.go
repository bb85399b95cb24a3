// Package broker is a Millrace node: it starts the loops, takes connections, and
// routes each Kafka request to the shards that own its partitions.
//
// A node has a control loop, which runs the controller and the node's start and
// stop, and some shards. A connection lives on one shard and a partition on one
// shard, not always the same. Handlers decode, delegate and encode; Kafka's rules
// are in the packages that they call.
//
// The node acts only on its own image of the metadata. image.go takes each image to the
// shards, assignments.go turns it into work for the replicas, reports.go takes what they
// find back to the controller, and peers.go lets other nodes in.
//
// A coordinator, of groups or of transactions, lives on the shard of its partition of an
// internal topic: coordinator_host.go runs it, and coordinator_route.go takes requests
// there. errands.go carries what partitions and transaction coordinators say to each other.
//
// A request passes transport.go (TLS), login.go, admission.go (sizes and quotas) and,
// in its handler, guard.go (ACLs). census.go counts what each tenant stores.
//
// visitor.go lets goroutines read the cluster as a principal, by connections that pass
// the same checks (visit.go).
//
// Answers leave in request order. A connection may have many Produce requests in
// flight, and any other request runs alone.
//
// Read node.go and conn.go first, then produce.go and fetch.go. Every other
// request has a file of its own name, and api_versions.go lists them.
package broker
