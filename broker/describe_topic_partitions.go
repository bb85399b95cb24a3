package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
)

// maxPagePartitions is Kafka's default for max.request.partition.size.limit.
const maxPagePartitions = 2000

// A topicPage is one answer to DescribeTopicPartitions (KIP-966).
type topicPage struct {
	*kmsg.DescribeTopicPartitionsResponse
	call    *call
	image   *metadata.Image
	brokers roster
	room    int // In partitions.
}

func handleDescribeTopicPartitions(c *call, req *kmsg.DescribeTopicPartitionsRequest) {
	image := c.image()
	page := topicPage{kmsg.NewPtrDescribeTopicPartitionsResponse(), c, image, c.roster(image), min(max(int(req.ResponsePartitionLimit), 1), maxPagePartitions)}
	var cursor kmsg.DescribeTopicPartitionsRequestCursor
	if req.Cursor != nil {
		cursor = *req.Cursor
	}
	names := pagedNames(c, image, req)
	first, found := slices.BinarySearch(names, cursor.Topic)
	if cursor.Partition < 0 || req.Cursor != nil && len(req.Topics) > 0 && !found {
		page.refuse(req)
	} else {
		page.fill(names[first:], cursor, len(req.Topics) > 0)
	}
	c.respond(page.DescribeTopicPartitionsResponse)
}

// pagedNames lists the topics in question in the order of the pages, each once.
func pagedNames(c *call, image *metadata.Image, req *kmsg.DescribeTopicPartitionsRequest) (names []string) {
	for _, t := range req.Topics {
		names = append(names, t.Topic)
	}
	if names == nil {
		for t := range image.Topics() {
			if !c.hidden(access.Topic(t.Name)) {
				names = append(names, t.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (p *topicPage) refuse(req *kmsg.DescribeTopicPartitionsRequest) {
	for _, t := range req.Topics {
		p.refuseTopic(t.Topic, kerr.InvalidRequest)
	}
}

func (p *topicPage) refuseTopic(name string, err *kerr.Error) {
	p.Topics = append(p.Topics, kmsg.DescribeTopicPartitionsResponseTopic{Topic: &name, ErrorCode: err.Code, AuthorizedOperations: operationsUntold})
}

// fill checks the names if the client gave them. Otherwise they are those that it may see.
func (p *topicPage) fill(names []string, cursor kmsg.DescribeTopicPartitionsRequestCursor, given bool) {
	for _, name := range names {
		switch {
		case given && !p.call.may(kmsg.ACLOperationDescribe, access.Topic(name)):
			p.refuseTopic(name, kerr.TopicAuthorizationFailed)
		case p.NextCursor != nil: // As in Kafka, a full page still lists the later denials.
		case p.room == 0:
			p.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
		case name == cursor.Topic:
			p.add(name, int(cursor.Partition))
		default:
			p.add(name, 0)
		}
	}
}

func (p *topicPage) add(name string, from int) {
	out := kmsg.DescribeTopicPartitionsResponseTopic{Topic: &name, IsInternal: metadata.Internal(name), AuthorizedOperations: p.call.topicOperations(name)}
	t := p.image.Topic(name)
	if t == nil {
		out.ErrorCode = whyMissing(name).Code
		p.Topics = append(p.Topics, out)
		return
	}
	out.TopicID = t.ID
	for i := from; i < len(t.Partitions); i, p.room = i+1, p.room-1 {
		if p.room == 0 {
			p.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: int32(i)}
			break
		}
		out.Partitions = append(out.Partitions, p.partition(int32(i), &t.Partitions[i]))
	}
	p.Topics = append(p.Topics, out)
}

// partition shows an eligible replica that has lost its log as Kafka shows one that may
// have: among the last known ones, which only a forced election picks.
func (p *topicPage) partition(index int32, state *metadata.Partition) kmsg.DescribeTopicPartitionsResponseTopicPartition {
	out := kmsg.DescribeTopicPartitionsResponseTopicPartition{
		Partition: index, LeaderID: p.brokers.leader(state), LeaderEpoch: state.LeaderEpoch, Replicas: state.Replicas, ISR: state.ISR,
		EligibleLeaderReplicas: []int32{}, LastKnownELR: []int32{}, OfflineReplicas: p.brokers.offline(state),
	}
	for _, node := range state.Eligible {
		if slices.Contains(state.Lost, node) {
			out.LastKnownELR = append(out.LastKnownELR, node)
		} else {
			out.EligibleLeaderReplicas = append(out.EligibleLeaderReplicas, node)
		}
	}
	return out
}
