package group

import (
	"encoding/binary"
	"hash/fnv"
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/group/state"
	"millrace/coordinator/metadata"
)

// A sight is the topics that a member may describe. To the member no other exists: it
// is not assigned, and unless another member reads it, it moves no epoch either.
// The zero value sees all.
type sight struct {
	policy *access.Policy
	who    access.Client
}

// enforced returns nil unless the image's rules are.
func enforced(image *metadata.Image) *access.Policy {
	if policy := image.Policy(); policy.Mode() == access.Enforce {
		return policy
	}
	return nil
}

// sightOf goes by who sent the member's last request. That is stored, so it outlasts the coordinator.
func sightOf(s *state.Subscription, image *metadata.Image) sight {
	policy := enforced(image)
	if policy == nil {
		return sight{}
	}
	host, _ := netip.ParseAddr(strings.TrimPrefix(s.ClientHost, "/")) // If it is none, only rules for every host apply.
	who := access.Client{Principal: s.Principal, Host: host}
	if who.Principal == "" {
		who.Principal = access.Anonymous
	}
	return sight{policy, who}
}

// storedPrincipal leaves the records of a group without logins just as Kafka writes them.
func (c Client) storedPrincipal() string {
	if c.Principal == access.Anonymous {
		return ""
	}
	return c.Principal
}

func (s sight) sees(topic string) bool {
	return s.policy == nil || s.policy.Decide(s.who, kmsg.ACLOperationDescribe, access.Topic(topic)).Allowed
}

func (s sight) misses(topic string) bool { return !s.sees(topic) }

// alike reports whether two subscriptions stand for the same topics.
func alike(a, b *state.Subscription, image *metadata.Image) bool {
	return !resubscribed(a, b) && (enforced(image) == nil || a.Principal == b.Principal && a.ClientHost == b.ClientHost)
}

// sightsUnder returns those of a pattern's subscribers, each once.
func (g *consumerGroup) sightsUnder(pattern string, image *metadata.Image) (sights []sight) {
	if enforced(image) == nil {
		return []sight{{}}
	}
	seen := map[sight]bool{}
	for _, m := range g.SortedMembers() {
		if s := sightOf(m.Subscription, image); m.Subscription.Pattern == pattern && !seen[s] {
			sights, seen[s] = append(sights, s), true
		}
	}
	return sights
}

// visible leaves out the partitions of the topics that a subscriber may not describe.
func visible(partitions state.Partitions, s *state.Subscription, image *metadata.Image) state.Partitions {
	by, hidden := sightOf(s, image), map[metadata.TopicID]bool{}
	if by.policy == nil {
		return partitions
	}
	for id := range partitions.ByTopic() {
		if t := image.TopicByID(id); t != nil && by.misses(t.Name) {
			hidden[id] = true
		}
	}
	if len(hidden) > 0 {
		_, partitions = partitions.Split(func(p state.Grant) bool { return hidden[p.Topic] })
	}
	return partitions
}

// holdsHidden reports whether a member has lost the sight of a topic that is assigned to it.
func (g *consumerGroup) holdsHidden(m *state.Member) bool {
	return len(visible(m.Current.Assigned, m.Subscription, g.c.host.Image())) < len(m.Current.Assigned)
}

// namesOf returns a new list of the names that a subscription covers.
func (g *consumerGroup) namesOf(s *state.Subscription) []string {
	return slices.Concat(s.Topics, g.Matched(s.Pattern))
}

// A view is what a policy lets a group's members see of the topics that they subscribe to.
type view struct {
	policy *access.Policy
	seen   map[string]bool // By some subscriber.
	// withheld hashes which of those are hidden from which other subscribers. It is zero if none is.
	withheld int64
}

// assignable returns the topics that there are to assign, in order of name, and a hash
// that changes whenever they do, or who may have them.
func (g *consumerGroup) assignable(image *metadata.Image) ([]*metadata.Topic, int64) {
	topics, policy := g.existingTopics(image), enforced(image)
	if policy == nil {
		return topics, hashTopics(topics)
	}
	if g.viewed.policy != policy {
		g.viewed = g.view(image)
	}
	topics = slices.DeleteFunc(topics, func(t *metadata.Topic) bool { return !g.viewed.seen[t.Name] })
	return topics, hashTopics(topics) ^ g.viewed.withheld
}

// view rests on names alone, so it holds whichever of the topics exist.
func (g *consumerGroup) view(image *metadata.Image) view {
	v, members := view{policy: image.Policy(), seen: map[string]bool{}}, g.SortedMembers()
	missed := make([][]string, len(members))
	for i, m := range members {
		if i > 0 && alike(members[i-1].Subscription, m.Subscription, image) {
			missed[i] = missed[i-1]
			continue
		}
		by := sightOf(m.Subscription, image)
		for _, name := range g.namesOf(m.Subscription) {
			if by.sees(name) {
				v.seen[name] = true
			} else {
				missed[i] = append(missed[i], name)
			}
		}
	}
	hash := fnv.New64a()
	for i, names := range missed {
		for _, name := range names {
			if v.seen[name] {
				hash.Write(append(binary.BigEndian.AppendUint32(nil, uint32(i)), name...))
				v.withheld = int64(hash.Sum64())
			}
		}
	}
	return v
}
