// Package link keeps one Control connection between every two members of the
// metadata quorum, and knows which of them are alive. It knows nothing of Raft.
//
// Either side may dial. The caller sends its [Card], and gets a [Reply]. If that says
// [Linked], the connection stays, and carries messages of any size in order, with a
// ping each way at every tick. Otherwise it ends there, which is also how an empty
// node asks its way into a cluster.
//
// A message is lost only with its link, or when Send says so. All time is counted in
// the owner's ticks, so a pause of this process ages nobody.
//
// Everything here belongs to one loop. Read card.go first, then mesh.go.
package link
