package replication

import (
	"millrace/engine/format"
	"millrace/replication/peer"
)

// A keptFrame holds batches from their arrival until they are durable. Only then are its
// bytes granted again, so a slow disk slows the leader's sending and fills no queue.
type keptFrame struct {
	source *source
	buf    []byte
	parts  int // That still need it.
}

func (s *source) received(frame peer.Frame) {
	var err error
	switch frame.Kind {
	case recordsFrame, stateFrame:
		err = s.takeParts(frame)
	case cutFrame, endFrame:
		err = s.takeEnd(frame)
	case auditFrame, soundFrame:
		err = s.links.takeSubject(s.conn, frame.Kind, format.NewReader(frame.Body))
	default:
		err = errBadFrame
	}
	if err != nil {
		s.links.complain("closed the link to a leader", "node", s.node, "cause", err)
		s.conn.Fail(err)
	}
}

func (s *source) takeEnd(frame peer.Frame) error {
	r := format.NewReader(frame.Body)
	f, at := s.streams[readStreamID(r)], cut{}
	if frame.Kind == cutFrame {
		at = readCut(r)
	}
	switch {
	case r.Finish() != nil || at.Offset < 0:
		return errBadFrame
	case f == nil:
		return nil
	case frame.Kind == cutFrame && !f.agreed:
		f.truncate(at)
	default:
		f.interrupt()
	}
	f.replica.update()
	return nil
}

func (s *source) takeParts(frame peer.Frame) error {
	hasPayload, err := checkParts(frame.Body)
	if err != nil || hasPayload && s.granted-cost(len(frame.Body)) < -maxLeaderFrame {
		return errBadFrame
	}
	rest := frame.Body
	var kept *keptFrame
	if hasPayload {
		kept = s.keep(frame)
		rest = kept.buf
		defer kept.release()
	}
	for len(rest) > 0 {
		var p part
		p, rest, _ = cutPart(rest)
		if f := s.streams[p.stream]; f != nil {
			if err := f.take(&p, kept, frame.Kind == stateFrame); err != nil {
				return err
			}
			f.replica.update()
		}
	}
	return nil
}

func checkParts(body []byte) (hasPayload bool, err error) {
	for len(body) > 0 && err == nil {
		var p part
		p, body, err = cutPart(body)
		hasPayload = hasPayload || len(p.payload) > 0
	}
	return hasPayload, err
}

func (s *source) keep(frame peer.Frame) (f *keptFrame) {
	if last := len(s.spare) - 1; last >= 0 {
		f, s.spare = s.spare[last], s.spare[:last]
	} else {
		f = new(keptFrame)
	}
	*f = keptFrame{source: s, buf: s.conn.Keep(frame), parts: 1}
	s.granted -= cost(len(f.buf))
	s.held += cost(len(f.buf))
	s.links.busy++
	return f
}

func (f *keptFrame) release() {
	if f.parts--; f.parts > 0 {
		return
	}
	s := f.source
	s.held -= cost(len(f.buf))
	s.links.pool.Put(f.buf)
	f.buf, s.spare = nil, append(s.spare, f)
	s.fetchSoon()
	s.links.finished()
}
