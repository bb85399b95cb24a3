package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func handleDescribeCluster(c *call, req *kmsg.DescribeClusterRequest) {
	const brokers, controllers = 1, 2 // The endpoint types of KIP-919.
	resp := kmsg.NewPtrDescribeClusterResponse()
	switch {
	case req.Version == 0 || req.EndpointType == brokers:
		roster := c.roster(c.image())
		resp.ClusterID, resp.ControllerID = c.node.clusterID, roster.controller(c.node)
		for _, b := range roster {
			if !b.fenced || req.IncludeFencedBrokers {
				resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: b.id, Host: b.Host, Port: b.Port, Rack: b.rack, IsFenced: b.fenced})
			}
		}
		if req.IncludeClusterAuthorizedOperations {
			resp.ClusterAuthorizedOperations = c.clusterOperations()
		}
	case req.EndpointType == controllers:
		resp.ErrorCode, resp.ErrorMessage = kerr.MismatchedEndpointType.Code, new("this is a broker's endpoint, not a controller's")
	default:
		resp.ErrorCode, resp.ErrorMessage = kerr.UnsupportedEndpointType.Code, new("unknown endpoint type")
	}
	c.respond(resp)
}
