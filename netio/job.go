package netio

import "time"

// JobClass picks the workers that a Job waits for. Each class has its own, so
// work that frees a resource never queues behind work that wants one.
type JobClass uint8

const (
	// Compute is work for the processor alone, such as compression.
	Compute JobClass = iota
	// Lookup is file work for a reader, who may be waiting on a cold disk.
	Lookup
	// Prepare is file work that a writer is waiting for.
	Prepare
	// Persist is recovery, checkpoints and metadata.
	Persist
	// Reclaim closes and deletes files.
	Reclaim
	// Compact rewrites files that nobody is waiting for.
	Compact
	// Scrub checks files that nobody is reading.
	Scrub
	// Greet is the handshakes of connections that came in, which anyone can cause. It has
	// one worker, so that strangers can keep no more processors busy than there are loops.
	Greet
	// Dial is the handshakes of connections that this process makes.
	Dial

	jobClasses
)

// Workers is the number of jobs of one class, but for Greet, that a loop runs at a time.
const Workers = 2

func (c JobClass) workers() int {
	if c == Greet {
		return 1
	}
	return Workers
}

// A Job is work that would block a loop. Embed it in its owner and reuse it.
type Job struct {
	Class JobClass
	// Work runs on a worker. It sees what the loop wrote before Go, and must
	// touch nothing else of the loop's.
	Work func()
	// Done runs on the loop after Work has returned.
	Done func()
	// Took is how long Work ran.
	Took time.Duration

	loop   *Loop
	next   *Job
	run    func()
	finish Task
}

type jobQueue struct {
	head, tail *Job
	running    int
}

// Go runs j when a worker of its class is free. Jobs of a class start in order.
func (l *Loop) Go(j *Job) {
	if j.run == nil {
		j.run, j.finish.Run = j.work, j.done
	}
	j.loop, j.next = l, nil
	q := &l.jobs[j.Class]
	if q.head == nil {
		q.head = j
	} else {
		q.tail.next = j
	}
	q.tail = j
	l.startJobs(q)
}

func (l *Loop) startJobs(q *jobQueue) {
	for q.head != nil && q.running < q.head.Class.workers() {
		j := q.head
		q.head = j.next
		q.running++
		l.driver.Spawn(j.run)
	}
}

func (j *Job) work() {
	began := j.loop.Clock()
	j.Work()
	j.Took = j.loop.Clock() - began
	j.loop.Post(&j.finish)
}

func (j *Job) done() {
	q := &j.loop.jobs[j.Class]
	q.running--
	j.loop.startJobs(q)
	j.Done()
}
