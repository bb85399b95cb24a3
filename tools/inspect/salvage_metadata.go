package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"millrace/coordinator/controller"
	"millrace/coordinator/controller/raftlog"
	"millrace/coordinator/metadata"
	"millrace/engine"
)

// The values of --metadata.
const (
	rebuild = "rebuild"
	rejoin  = "rejoin"
)

// maxFoundPartitions keeps a stray directory's name from making a topic of any size.
const maxFoundPartitions = 1 << 20

func (s *salvage) checkMetadata() error {
	i := slices.IndexFunc(s.dirs, func(d *directory) bool { return d.metadata != nil })
	if i < 0 {
		return errors.New("none of the directories holds the metadata log. Give each of the node's as --data-dir, and the one to salvage as --source-dir")
	}
	s.home = s.dirs[i]
	switch damage := s.home.metadata.Damage; {
	case s.metadataPlan != "" && s.metadataPlan != rebuild && s.metadataPlan != rejoin:
		return fmt.Errorf("--metadata is %s or %s, not %q", rebuild, rejoin, s.metadataPlan)
	case damage == nil && s.metadataPlan != "":
		return errors.New("the metadata log is sound, so leave out --metadata")
	case damage != nil && s.home != s.source:
		return fmt.Errorf("the metadata log in %s is damaged (%w). Salvage that directory first", s.home.Path, damage)
	case damage != nil && s.metadataPlan == "":
		return fmt.Errorf("the metadata log is damaged (%w). For a member of a cluster add --metadata rejoin, and the node will copy it from the others. "+
			"For a lone node add --metadata rebuild, which makes a new one from the partitions", damage)
	case s.metadataPlan == rebuild && len(s.dirs) < len(s.source.Identity.Dirs):
		return fmt.Errorf("the node has %d directories, and a rebuild needs the partitions of all. Give each as --data-dir", len(s.source.Identity.Dirs))
	}
	return nil
}

func (s *salvage) saveMetadata() error {
	switch {
	case s.home != s.source:
		s.account.Metadata = "elsewhere"
	case s.metadataPlan == rejoin:
		s.account.Metadata = "left out"
	case s.metadataPlan == rebuild:
		s.account.Metadata = "rebuilt"
		return s.rebuildMetadata()
	default:
		s.account.Metadata = "copied"
		return raftlog.New(s.disk, s.target.MetadataDir(), nil).Restore(s.home.metadata.Sound)
	}
	return nil
}

func (s *salvage) rebuildMetadata() error {
	found, err := s.findTopics()
	if err != nil {
		return err
	}
	node := s.source.Identity
	id := raftlog.Identity{RaftID: 1 + rand.Uint64N(math.MaxInt64), Node: node.Node, Cluster: node.Cluster}
	refused, err := controller.Rebuild(s.disk, s.target.MetadataDir(), id, node.Dirs, s.home.metadata, found)
	for i := range s.account.Partitions {
		for topic, why := range refused {
			if a := &s.account.Partitions[i]; a.TopicID == topic.String() {
				a.Outcome, a.Doubt = inDoubt, "it is saved, but not served: "+why.Reason
			}
		}
	}
	return err
}

func (s *salvage) findTopics() (found []metadata.FoundTopic, _ error) {
	places, chosen := map[metadata.TopicID]int{}, map[engine.LogID]engine.LogSummary{}
	for _, d := range s.dirs {
		err := d.Logs(engine.AllLogs, func(l *engine.InspectedLog) error {
			if l.ID.Partition >= maxFoundPartitions {
				return fmt.Errorf("%s cannot be a partition; move it aside", l.Dir)
			}
			if _, known := places[l.ID.Topic]; !known {
				places[l.ID.Topic], found = len(found), append(found, metadata.FoundTopic{Name: l.Topic, ID: l.ID.Topic})
			}
			t := &found[places[l.ID.Topic]]
			t.Homes = append(t.Homes, make([]metadata.DirID, max(0, int(l.ID.Partition)+1-len(t.Homes)))...)
			if other, twice := chosen[l.ID]; !twice || newer(l.LogSummary, other) {
				t.Homes[l.ID.Partition], chosen[l.ID] = d.Identity.ID, l.LogSummary
			}
			t.LeaderEpoch, t.ProducerID = max(t.LeaderEpoch, int32(l.LatestEpoch)), max(t.ProducerID, l.LatestProducer)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// newer picks between two copies of a log, as a move between directories can leave. The node deletes the other.
func newer(a, b engine.LogSummary) bool {
	return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Start, b.Start)) > 0
}
