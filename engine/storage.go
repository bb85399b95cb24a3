package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"millrace/netio"
)

// Storage is a node's data directories.
type Storage struct {
	dirs         []*Dir
	metadataHome *Dir
	fresh        bool
}

// Open locks the data directories, formats them if the node is new, and recovers
// every log. It blocks, and belongs in a job.
func Open(sys netio.System, cfg Config) (*Storage, error) {
	s := &Storage{}
	for _, path := range cfg.Dirs {
		d := &Dir{path: path, fs: sys.FS(), logger: cfg.Logger}
		d.reserve.bytes = cfg.ReserveBytes
		s.dirs = append(s.dirs, d)
	}
	if err := s.open(sys, &cfg); err != nil {
		s.Abandon()
		return nil, err
	}
	return s, nil
}

// Owner is the id of the node that has run in the data directories. It changes nothing
// in them, and takes no lock. It blocks, and belongs in a job.
func Owner(sys netio.System, dirs []string) (node int32, err error) {
	for _, path := range dirs {
		id, err := readIdentity(sys.FS(), path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
		if id.started {
			return id.node, nil
		}
	}
	return 0, fmt.Errorf("no node has run in %s. Name its directories with --data-dir", strings.Join(dirs, ", "))
}

func (s *Storage) open(sys netio.System, cfg *Config) error {
	for _, d := range s.dirs {
		if err := d.identify(); err != nil {
			return err
		}
	}
	s.fresh = !slices.ContainsFunc(s.dirs, func(d *Dir) bool { return d.identity.started })
	node := s.nodeIdentity(sys, cfg.NodeID)
	unclaimed, err := s.checkIdentities(node, cfg.NodeID)
	if err != nil {
		return err
	}
	for _, d := range s.dirs {
		if !d.formatted() {
			node.self, unclaimed = unclaimed[0], unclaimed[1:]
			if err := d.format(node); err != nil {
				return err
			}
		}
	}
	for _, d := range s.dirs {
		if d.id = d.identity.self; d.id == node.dirs[0] {
			s.metadataHome = d
		}
		if err := recoverEvenIfFull(sys, cfg, d, s.fresh); err != nil {
			return fmt.Errorf("cannot open data directory %s: %w", d.path, err)
		}
	}
	return nil
}

// nodeIdentity is what the formatted directories say, or a new identity if there are none.
func (s *Storage) nodeIdentity(sys netio.System, node int32) identity {
	if i := slices.IndexFunc(s.dirs, (*Dir).formatted); i >= 0 {
		return s.dirs[i].identity
	}
	id := identity{node: node, dirs: make([][16]byte, len(s.dirs))}
	sys.Random(id.cluster[:])
	id.cluster[0] &= 0x7f // Its text must not start with a dash, or tools take it for a flag.
	for i := range id.dirs {
		sys.Random(id.dirs[i][:])
	}
	return id
}

// checkIdentities returns the ids that are left for the directories to be formatted.
func (s *Storage) checkIdentities(node identity, nodeID int32) ([][16]byte, error) {
	unclaimed := slices.Clone(node.dirs)
	for _, d := range s.dirs {
		i := slices.Index(unclaimed, d.identity.self)
		switch {
		case !d.formatted() && !s.fresh:
			return nil, fmt.Errorf("data directory %s is missing or empty, but the node's others hold data. Mount its disk; directories are formatted only on a node's first start", d.path)
		case !d.formatted():
			continue
		case d.identity.node != nodeID:
			return nil, fmt.Errorf("data directory %s belongs to node %d, not %d. Start with --node-id %[2]d, or pick another --data-dir", d.path, d.identity.node, nodeID)
		case i < 0:
			return nil, fmt.Errorf("data directory %s belongs to another node than the rest, or is a copy of one of them. Leave it out", d.path)
		}
		unclaimed = slices.Delete(unclaimed, i, i+1)
	}
	if len(node.dirs) != len(s.dirs) {
		return nil, fmt.Errorf("this node was formatted with %d data directories, and %d are given. Pass each with --data-dir", len(node.dirs), len(s.dirs))
	}
	return unclaimed, nil
}

// ClusterID is the cluster's id, as Kafka spells one.
// While the node is Fresh it is only a proposal.
func (s *Storage) ClusterID() string {
	started := slices.IndexFunc(s.dirs, func(d *Dir) bool { return d.identity.started })
	return encodeUUID(s.dirs[max(0, started)].identity.cluster)
}

// Dirs returns the data directories, in the order of Config.Dirs.
func (s *Storage) Dirs() []*Dir { return slices.Clone(s.dirs) }

// Fresh reports whether the node had never been ready for clients before this start.
func (s *Storage) Fresh() bool { return s.fresh }

// MarkStarted records that the node is about to take clients, as a member of the cluster
// that it has founded or joined. From then on, a missing file is damage. It belongs in a job.
func (s *Storage) MarkStarted(clusterID string) error {
	cluster, ok := decodeUUID(clusterID)
	if !ok {
		return fmt.Errorf("%q is not a cluster id", clusterID)
	}
	for _, d := range s.dirs {
		if d.identity.started && d.identity.cluster != cluster {
			return fmt.Errorf("data directory %s belongs to cluster %s, not %s. Pick another --data-dir", d.path, encodeUUID(d.identity.cluster), clusterID)
		}
	}
	for _, d := range s.dirs {
		if id := d.identity; !id.started {
			id.cluster, id.started = cluster, true
			if err := d.writeIdentity(id); err != nil {
				return err
			}
		}
	}
	return nil
}

// MetadataDir is the path that is set aside for the cluster's metadata.
func (s *Storage) MetadataDir() string { return s.metadataHome.join(metadataName) }

// MakeRoom frees the reserve on the metadata's disk. It belongs in a job.
func (s *Storage) MakeRoom() {
	// If this fails, so does the caller's next write, which reports it.
	_ = s.metadataHome.releaseReserve()
}

// Stores returns a shard's store in each directory.
func (s *Storage) Stores(shard int) []*Store {
	stores := make([]*Store, len(s.dirs))
	for i, d := range s.dirs {
		stores[i] = d.stores[shard]
	}
	return stores
}

// Err joins the failures of the directories. It may be called from any thread.
func (s *Storage) Err() (err error) {
	for _, d := range s.dirs {
		err = errors.Join(err, d.Err())
	}
	return err
}

// Abandon is Close for storage whose stores were never started.
func (s *Storage) Abandon() {
	for _, d := range s.dirs {
		d.closeJournals()
	}
	s.Close()
}

// Close unlocks the directories, once every store is closed. It belongs in a job.
func (s *Storage) Close() {
	for _, d := range s.dirs {
		if d.lock != nil {
			_ = d.lock.Close() // Nothing was written to it.
		}
	}
}
