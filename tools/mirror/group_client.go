package mirror

import (
	"context"
	"maps"

	"github.com/twmb/franz-go/pkg/kadm"
)

// spareNames is how many groups and topics that are gone a client may remember, beyond one for each that exists.
const spareNames = 256

// A groupClient asks a side about groups. franz-go never forgets a group's coordinator, nor the topics
// of its offsets, and some applications make up names for each run. So the client is replaced now and then.
type groupClient struct {
	side  *Side
	admin *kadm.Client // Nil until it is first used.
	met   map[groupOrTopic]bool
	live  int // How many of those the last answer had.
}

type groupOrTopic struct{ group, topic string }

// offsets fetches these groups' offsets. Until the next call, admin may be asked about them too.
func (c *groupClient) offsets(ctx context.Context, groups []string) kadm.FetchOffsetsResponses {
	if len(groups) == 0 {
		return nil
	}
	if len(c.met) > 2*c.live+spareNames {
		c.close()
	}
	if c.admin == nil {
		c.admin, _ = kadm.NewOptClient(c.side.options...) // Open has had these options accepted.
		c.met = map[groupOrTopic]bool{}
	}
	answers, names := c.admin.FetchManyOffsets(ctx, groups...), map[groupOrTopic]bool{}
	for group, answer := range answers {
		names[groupOrTopic{group: group}] = true
		for topic := range answer.Fetched {
			names[groupOrTopic{topic: topic}] = true
		}
	}
	maps.Copy(c.met, names)
	c.live = len(names)
	return answers
}

func (c *groupClient) close() {
	if c.admin != nil {
		c.admin.Close()
	}
	c.admin, c.met = nil, nil
}
