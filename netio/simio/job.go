package simio

import (
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"time"
)

// errKilled unwinds the jobs of a dead process, and answers the calls that their
// deferred functions make.
var errKilled = errors.New("simio: the process is dead")

// A job is a coroutine that yields at every call to the FS.
type job struct {
	process *Process
	next    func() (struct{}, bool)
	stop    func()
	yield   func(struct{}) bool
}

func (p *Process) spawn(work func()) {
	j := &job{process: p}
	p.jobs = append(p.jobs, j)
	p.world.schedule(p, p.world.latency(20*time.Microsecond), func() {
		j.next, j.stop = iter.Pull(func(yield func(struct{}) bool) {
			defer endUnwinding()
			j.yield = yield
			work()
		})
		j.resume()
	})
}

// endUnwinding stops the panic that ends a killed job. Any other goes on with the
// job's stack, which crossing to the world's goroutine would lose.
func endUnwinding() {
	r := recover()
	if err, _ := r.(error); r != nil && !errors.Is(err, errKilled) {
		panic(fmt.Sprintf("%v\n\nin a job:\n%s", r, debug.Stack()))
	}
}

func (j *job) resume() {
	p := j.process
	p.world.job = j
	defer func() { p.world.job = nil }()
	if _, alive := j.next(); !alive {
		p.jobs = slices.DeleteFunc(p.jobs, func(k *job) bool { return k == j })
	}
}

// unwind ends the job of a dead process. One that is running, because it killed
// its own process, ends by itself: its calls fail from now on.
func (j *job) unwind() {
	if j.stop != nil && j != j.process.world.job {
		j.stop()
	}
}

// block suspends the running job until a disk operation is due to take effect, and
// returns the error that a fault gave it.
func (p *Process) block(op DiskOp, path string) (err error) {
	if p.dead {
		return errKilled
	}
	j := p.world.job
	if j == nil || j.process != p {
		panic(fmt.Sprintf("simio: %v of %s outside a job would block the loop", op, path))
	}
	p.startIO(op, path, func(injected error) {
		err = injected
		j.resume()
	})
	if !j.yield(struct{}{}) {
		panic(errKilled)
	}
	return err
}
