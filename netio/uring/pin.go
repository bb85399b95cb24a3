package uring

import "runtime"

// pinsPerPinner is how many pointers a runtime.Pinner holds without allocating.
const pinsPerPinner = 5

// A pinner is a link in a slot's chain of pins, or in the spare ones.
type pinner struct {
	runtime.Pinner
	used int
	next *pinner
}

// A pinnerPool lends pinners to slots. It grows to the most ever in use at once, whereas
// slots that kept their own would each grow to the widest write.
type pinnerPool struct{ spare *pinner }

// pin keeps buf in place until unpin, and returns its first byte, or nil if it is
// empty. Pinning mapped memory does nothing.
func (p *pinnerPool) pin(s *slot, buf []byte) *byte {
	if len(buf) == 0 {
		return nil
	}
	if s.pins == nil || s.pins.used == pinsPerPinner {
		if p.spare == nil {
			p.spare = new(pinner)
		}
		moveFirst(&p.spare, &s.pins)
	}
	s.pins.Pin(&buf[0])
	s.pins.used++
	return &buf[0]
}

func (p *pinnerPool) unpin(s *slot) {
	for s.pins != nil {
		s.pins.Unpin()
		s.pins.used = 0
		moveFirst(&s.pins, &p.spare)
	}
}

func moveFirst(from, to **pinner) {
	first := *from
	*from, first.next, *to = first.next, *to, first
}
