package mirror

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
)

// spareGroups is how many groups that are gone a client may remember, beyond one for each that exists.
const spareGroups = 256

// A groupClient asks a side about groups. franz-go never forgets a group's coordinator, and
// some applications make up a group for each run. So the client is replaced now and then.
type groupClient struct {
	side  *Side
	admin *kadm.Client // Nil until it is first used.
	met   map[string]struct{}
}

// offsets fetches these groups' offsets. Until the next call, admin may be asked about them too.
func (c *groupClient) offsets(ctx context.Context, groups []string) kadm.FetchOffsetsResponses {
	if len(groups) == 0 {
		return nil
	}
	if len(c.met) > 2*len(groups)+spareGroups {
		c.close()
	}
	if c.admin == nil {
		c.admin, _ = kadm.NewOptClient(c.side.options...) // Open has had these options accepted.
		c.met = map[string]struct{}{}
	}
	for _, group := range groups {
		c.met[group] = struct{}{}
	}
	return c.admin.FetchManyOffsets(ctx, groups...)
}

func (c *groupClient) close() {
	if c.admin != nil {
		c.admin.Close()
	}
	c.admin, c.met = nil, nil
}
