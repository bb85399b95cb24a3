package replication

// A produceQueue is linked through its batches, each of which is in one at most.
type produceQueue struct{ head, tail *Produce }

func (q *produceQueue) push(p *Produce) {
	p.next = nil
	if q.head == nil {
		q.head = p
	} else {
		q.tail.next = p
	}
	q.tail = p
}

func (q *produceQueue) pop() { q.head = q.head.next }

// prepend moves all of front ahead of what q holds.
func (q *produceQueue) prepend(front *produceQueue) {
	if front.head == nil {
		return
	}
	if q.head == nil {
		q.tail = front.tail
	}
	front.tail.next, q.head = q.head, front.head
	*front = produceQueue{}
}
