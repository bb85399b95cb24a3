package engine

import (
	"cmp"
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

	placement placement
	moves     movePace
}

// Open locks the data directories, formats them if the node is new, and recovers every
// log. A directory that is missing or fails is left offline, unless it holds the metadata.
// Open blocks, and belongs in a job.
func Open(sys netio.System, cfg Config) (*Storage, error) {
	s := newStorage(sys, &cfg)
	if err := s.open(sys, &cfg); err != nil {
		s.Abandon()
		return nil, err
	}
	return s, nil
}

func newStorage(sys netio.System, cfg *Config) *Storage {
	s := &Storage{}
	for _, path := range cfg.Dirs {
		d := &Dir{path: path, fs: sys.FS(), logger: cfg.Logger, storage: s}
		d.reserve.bytes = cfg.ReserveBytes
		s.dirs = append(s.dirs, d)
	}
	return s
}

// Owner is the id of the node that has run in the data directories. It changes nothing
// in them, and takes no lock. It blocks, and belongs in a job.
func Owner(sys netio.System, dirs []string) (node int32, unread error) {
	for _, path := range dirs {
		id, err := readIdentity(sys.FS(), path)
		if id.hasRun() {
			return id.node, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			unread = cmp.Or(unread, err)
		}
	}
	return 0, cmp.Or(unread, errNoOwner(dirs))
}

func errNoOwner(dirs []string) error {
	return fmt.Errorf("no node has run in %s. Name its directories with --data-dir", strings.Join(dirs, ", "))
}

func (s *Storage) open(sys netio.System, cfg *Config) error {
	if err := s.identify(); err != nil {
		return err
	}
	node := s.newestIdentity()
	if node.members == nil {
		node = s.newIdentity(sys, cfg.NodeID)
	}
	unseen, err := s.checkMembers(node, cfg.NodeID)
	if err == nil {
		err = s.standIn(unseen)
	}
	if err == nil {
		err = s.settleBlanks(node)
	}
	if err == nil {
		err = s.refuseNewer(cfg)
	}
	if err != nil {
		return err
	}
	return s.recover(sys, cfg, s.asFound(node.roster))
}

// identify reads what the directories say of themselves. A node is new only if none could say otherwise.
func (s *Storage) identify() error {
	var unusable error
	for _, d := range s.dirs {
		if d.unusable = d.identify(); d.unusable != nil && !isDiskFault(d.unusable) {
			return d.unusable
		}
		unusable = cmp.Or(unusable, d.unusable)
	}
	if s.fresh = !slices.ContainsFunc(s.dirs, func(d *Dir) bool { return d.identity.hasRun() }); s.fresh {
		return unusable
	}
	return nil
}

func (s *Storage) newIdentity(sys netio.System, node int32) identity {
	id := identity{node: node}
	sys.Random(id.cluster[:])
	id.cluster[0] &= 0x7f // Its text must not start with a dash, or tools take it for a flag.
	for _, d := range s.dirs {
		m := member{path: absolute(d.path)}
		sys.Random(m.id[:])
		id.members = append(id.members, m)
	}
	return id
}

var errBlank = errors.New("it is missing or empty, though the node has used it. Mount its disk")

// settleBlanks formats the directories that show no identity if the node is new. Otherwise it
// leaves them as they are, because an unmounted disk looks just like a new one.
func (s *Storage) settleBlanks(node identity) error {
	s.metadataHome = s.dirs[slices.IndexFunc(s.dirs, func(d *Dir) bool { return d.id == node.members[0].id })]
	if home := s.metadataHome; !s.fresh && !home.formatted() {
		return fmt.Errorf("cannot start without data directory %s, which holds the node's metadata: %w. If that disk is gone for good, see \"millrace disk retire --help\"",
			home.path, cmp.Or(home.unusable, errBlank))
	}
	for _, d := range s.dirs {
		switch node.self = d.id; {
		case d.formatted():
		case !s.fresh:
			d.leaveOffline(cmp.Or(d.unusable, errBlank))
		default:
			if err := d.format(node); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Storage) recover(sys netio.System, cfg *Config, r roster) error {
	for _, d := range s.working() {
		err := d.enrol(r)
		if err == nil {
			err = recoverEvenIfFull(sys, cfg, d, !d.identity.started)
		}
		switch {
		case err == nil:
			d.measureSpace()
		case s.fresh || d == s.metadataHome || !isDiskFault(err):
			return fmt.Errorf("cannot open data directory %s: %w", d.path, err)
		default:
			d.leaveOffline(err)
		}
	}
	return nil
}

// working returns the directories that have not failed.
func (s *Storage) working() []*Dir {
	return slices.DeleteFunc(s.Dirs(), func(d *Dir) bool { return d.Err() != nil })
}

// Partial reports whether a directory of the store's node could not be opened, so that the
// node may have logs that it does not know of.
func (s *Store) Partial() bool {
	return slices.ContainsFunc(s.dir.storage.dirs, func(d *Dir) bool { return d.unusable != nil })
}

// ClusterID is the cluster's id, as Kafka spells one.
// While the node is Fresh it is only a proposal.
func (s *Storage) ClusterID() string {
	return encodeUUID(s.newestIdentity().cluster)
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
		if d.identity.hasRun() && d.identity.cluster != cluster {
			return fmt.Errorf("data directory %s belongs to cluster %s, not %s. Pick another --data-dir", d.path, encodeUUID(d.identity.cluster), clusterID)
		}
	}
	for _, d := range s.working() {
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

// Stores returns a shard's store in each directory that could be opened.
func (s *Storage) Stores(shard int) (stores []*Store) {
	for _, d := range s.dirs {
		if d.unusable == nil {
			stores = append(stores, d.stores[shard])
		}
	}
	return stores
}

// Err is nil while some directory works. It may be called from any thread.
func (s *Storage) Err() error {
	if len(s.working()) > 0 {
		return nil
	}
	return s.Failures()
}

// Failures joins those of the directories that have failed since they were opened.
func (s *Storage) Failures() (err error) {
	for _, d := range s.dirs {
		if d.unusable == nil {
			err = errors.Join(err, d.Err())
		}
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
