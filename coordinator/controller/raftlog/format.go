package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"millrace/coordinator/metadata"
	"millrace/netio"
)

// The log is one file. Integers are big-endian, and each part has a block to
// itself, so that a torn write to one cannot hurt another.
//
//	block 0   header  magic:8 version:4 crc:4 raftID:8 nodeID:4 length:4 clusterID
//	block 1   mark    end:8 crc:4
//	block 2   mark    end:8 crc:4
//	block 3-  frames  length:4 crc:4 payload, one after another
//
// A mark says that the frames before end are durable. The marks are overwritten
// in turn, each time after a frame's sync and before anything depends on that
// frame. So a bad frame before the higher mark is damage, and one after it is a
// write that nobody was told of.
const (
	magic         = "MRMETLOG"
	formatVersion = 1

	headerSize      = 32
	markSize        = 12
	frameHeaderSize = 8
	firstFrame      = 3 * netio.BlockSize
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// An Identity says whose log a file is.
type Identity struct {
	RaftID  uint64
	Node    int32
	Cluster string // Empty until the node has founded or joined one.
}

// NewFrame makes a frame's payload, which is a Raft storage message: the hard state in
// Term, Vote and Commit, new Entries, and in the file's first frame a Snapshot.
func NewFrame(state *pb.HardState, entries []*pb.Entry) *pb.Message {
	return &pb.Message{Term: new(state.GetTerm()), Vote: new(state.GetVote()), Commit: new(state.GetCommit()), Entries: entries}
}

// checksum is salted, so that bytes from another file or position never pass.
func (id Identity) checksum(pos int64, data []byte) uint32 {
	salt := binary.BigEndian.AppendUint64(nil, id.RaftID)
	salt = binary.BigEndian.AppendUint64(salt, uint64(pos))
	salt = binary.BigEndian.AppendUint32(salt, uint32(len(data)))
	return crc32.Update(crc32.Checksum(salt, castagnoli), castagnoli, data)
}

func markPos(slot int) int64 { return int64(1+slot) * netio.BlockSize }

func (id Identity) encodeMark(slot int, end int64) []byte {
	mark := binary.BigEndian.AppendUint64(nil, uint64(end))
	return binary.BigEndian.AppendUint32(mark, id.checksum(markPos(slot), mark))
}

func (id Identity) encodeFrame(pos int64, frame *pb.Message) ([]byte, error) {
	data, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(make([]byte, frameHeaderSize), frame)
	if err != nil {
		return nil, err
	}
	if len(data) > math.MaxInt32 {
		return nil, fmt.Errorf("a frame of %d bytes is too large", len(data))
	}
	binary.BigEndian.PutUint32(data, uint32(len(data)-frameHeaderSize))
	binary.BigEndian.PutUint32(data[4:], id.checksum(pos, data[frameHeaderSize:]))
	return data, nil
}

// encodeFile returns a whole log that holds one frame.
func (id Identity) encodeFile(first *pb.Message) ([]byte, error) {
	frame, err := id.encodeFrame(firstFrame, first)
	if err != nil {
		return nil, err
	}
	if len(id.Cluster) > netio.BlockSize-headerSize {
		return nil, fmt.Errorf("a cluster id of %d bytes is too long", len(id.Cluster))
	}
	data := append(make([]byte, firstFrame), frame...)
	copy(data, magic)
	binary.BigEndian.PutUint32(data[8:], formatVersion)
	binary.BigEndian.PutUint64(data[16:], id.RaftID)
	binary.BigEndian.PutUint32(data[24:], uint32(id.Node))
	binary.BigEndian.PutUint32(data[28:], uint32(len(id.Cluster)))
	copy(data[headerSize:], id.Cluster)
	binary.BigEndian.PutUint32(data[12:], crc32.Checksum(data[16:netio.BlockSize], castagnoli))
	for slot := range 2 {
		copy(data[markPos(slot):], id.encodeMark(slot, int64(len(data))))
	}
	return data, nil
}

// contents is what a log file holds.
type contents struct {
	Identity
	// Storage is what was read. The File's owner keeps it up to date afterwards.
	Storage     *raft.MemoryStorage
	snapshotEnd int64 // Where the first frame ends.
	marked      int64 // The higher mark.
	nextMark    int   // The slot of the other one.
	end         int64 // Where the last whole frame ends.
}

// parseLog reads a whole file. It stops quietly at a torn tail; any error is damage,
// or wraps metadata.ErrNewer.
func parseLog(data []byte) (*contents, error) {
	c := &contents{Storage: raft.NewMemoryStorage(), end: firstFrame}
	if err := c.parseHeader(data); err != nil {
		return nil, err
	}
	if err := c.parseMarks(data); err != nil {
		return nil, err
	}
	if err := c.parseFrames(data); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *contents) parseFrames(data []byte) error {
	for payload := c.nextPayload(data); payload != nil; payload = c.nextPayload(data) {
		if err := c.replay(payload); err != nil {
			return fmt.Errorf("the frame at byte %d %w", c.end, err)
		}
		c.end += int64(frameHeaderSize + len(payload))
		if c.snapshotEnd == 0 {
			c.snapshotEnd = c.end
		}
	}
	if c.end < c.marked {
		return fmt.Errorf("no valid frame at byte %d, though %d bytes were durable", c.end, c.marked)
	}
	return nil
}

func (c *contents) parseHeader(data []byte) error {
	if len(data) < firstFrame || !bytes.HasPrefix(data, []byte(magic)) {
		return errors.New("it does not start with a metadata log's header")
	}
	version, length := binary.BigEndian.Uint32(data[8:]), binary.BigEndian.Uint32(data[28:])
	if version > formatVersion {
		return fmt.Errorf("format %d: %w", version, metadata.ErrNewer)
	}
	sum := crc32.Checksum(data[16:netio.BlockSize], castagnoli)
	if version == 0 || binary.BigEndian.Uint32(data[12:]) != sum || length > netio.BlockSize-headerSize {
		return errors.New("bad checksum in its header")
	}
	c.RaftID = binary.BigEndian.Uint64(data[16:])
	c.Node = int32(binary.BigEndian.Uint32(data[24:]))
	c.Cluster = string(data[headerSize:][:length])
	return nil
}

func (c *contents) parseMarks(data []byte) error {
	for slot := range 2 {
		mark := data[markPos(slot):][:markSize]
		if end := int64(binary.BigEndian.Uint64(mark)); end > c.marked && bytes.Equal(mark, c.encodeMark(slot, end)) {
			c.marked, c.nextMark = end, 1-slot
		}
	}
	if c.marked <= firstFrame {
		return errors.New("both records of its durable end are bad")
	}
	return nil
}

// nextPayload returns the payload of the frame at c.end, or nil if there is no valid one.
func (c *contents) nextPayload(data []byte) []byte {
	rest := data[c.end:]
	if len(rest) < frameHeaderSize {
		return nil
	}
	length := int64(binary.BigEndian.Uint32(rest))
	if length == 0 || length > int64(len(rest)-frameHeaderSize) {
		return nil
	}
	payload := rest[frameHeaderSize:][:length]
	if binary.BigEndian.Uint32(rest[4:]) != c.checksum(c.end, payload) {
		return nil
	}
	return payload
}

// replay adds a frame to the storage. Raft panics at an impossible log, so this
// checks all that it assumes.
func (c *contents) replay(payload []byte) error {
	frame := new(pb.Message)
	if err := proto.Unmarshal(payload, frame); err != nil {
		return fmt.Errorf("does not decode: %w", err)
	}
	if (frame.GetSnapshot() != nil) != (c.end == firstFrame) {
		return errors.New("breaks the rule that only the first has a snapshot")
	}
	if frame.GetSnapshot() != nil {
		if err := c.Storage.ApplySnapshot(frame.GetSnapshot()); err != nil {
			return fmt.Errorf("has a bad snapshot: %w", err)
		}
	}
	first, last := IndexRange(c.Storage)
	for i, e := range frame.GetEntries() {
		if index := e.GetIndex(); index < first || index > last+1 || i > 0 && index != last+1 {
			return fmt.Errorf("has entry %d after entry %d", index, last)
		}
		last = e.GetIndex()
	}
	if commit := frame.GetCommit(); commit < first-1 || commit > last {
		return fmt.Errorf("commits entry %d of %d", commit, last)
	}
	state := &pb.HardState{Term: frame.Term, Vote: frame.Vote, Commit: frame.Commit}
	return errors.Join(c.Storage.Append(frame.GetEntries()), c.Storage.SetHardState(state))
}

// IndexRange returns the first and last entry's index, both included.
func IndexRange(s *raft.MemoryStorage) (first, last uint64) {
	first, _ = s.FirstIndex() // A MemoryStorage cannot fail.
	last, _ = s.LastIndex()
	return first, last
}
