package wire

import "bytes"

// firstTopicIDVersion is where both Produce and Fetch replace names with ids (KIP-516).
const firstTopicIDVersion = 13

// A Topic is named in one of two ways, by the request's version.
type Topic struct {
	Name []byte // aliases the frame
	ID   [16]byte
}

// Equal reports whether t and other are the same name or id.
func (t *Topic) Equal(other *Topic) bool { return t.ID == other.ID && bytes.Equal(t.Name, other.Name) }

// maxSize is the most that a response spends on starting and ending a run of t's partitions.
func (t *Topic) maxSize() int { return max(len(t.ID), maxLengthSize+len(t.Name)) + maxLengthSize + 1 }

func (r *reader) topic(version int16) Topic {
	if version >= firstTopicIDVersion {
		return Topic{ID: [16]byte(r.fixed(16))}
	}
	return Topic{Name: r.string()}
}

func (w *writer) topic(t *Topic, version int16) {
	if version >= firstTopicIDVersion {
		w.buf = append(w.buf, t.ID[:]...)
		return
	}
	w.stringLength(len(t.Name))
	w.buf = append(w.buf, t.Name...)
}

// runs sees a flat list of n partitions as the protocol's list of topics: each
// run of neighbours with the same topic is one entry.
type runs struct {
	n     int
	topic func(i int) *Topic
}

// end returns the index after the run that starts at i.
func (r runs) end(i int) int {
	first := r.topic(i)
	for i++; i < r.n && r.topic(i).Equal(first); {
		i++
	}
	return i
}

// measure returns the number of runs, and the most that write adds to their partitions.
func (r runs) measure() (count, maxSize int) {
	for i := 0; i < r.n; i = r.end(i) {
		count++
		maxSize += r.topic(i).maxSize()
	}
	return count, maxLengthSize + maxSize
}

// write writes the list of topics, calling partition to write each of theirs.
func (r runs) write(w *writer, version int16, partition func(i int)) {
	count, _ := r.measure()
	w.length(count)
	for i := 0; i < r.n; {
		end := r.end(i)
		w.topic(r.topic(i), version)
		w.length(end - i)
		for ; i < end; i++ {
			partition(i)
		}
		w.noTags()
	}
}
