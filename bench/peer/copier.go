package peer

import (
	"context"
	"os"
	"os/exec"

	"millrace/bench/machine"
)

// A Route is one topic to copy, under its own name, from one cluster to another.
type Route struct {
	Source, Target, Topic string
	// What an operator would tune a copier for: the topic's codec, and lag rather than throughput.
	Codec  string
	Prompt bool
}

// A Copier is a process that follows one route at a time.
type Copier interface {
	// Follow does not wait for anything to be copied.
	Follow(context.Context, Route) error
	// Leave undoes Follow. After it, nothing more is copied.
	Leave(context.Context) error

	Process() machine.Process
	Freeze() error
	Thaw() error
	Exited() error
	LastWords() string
}

// Mirror is "millrace mirror" with its defaults. Each route gets a new process.
type Mirror struct {
	Binary string
	Dir    string // For its output. Follow makes it.
	child
}

// Follow starts the process.
func (m *Mirror) Follow(_ context.Context, r Route) error {
	if err := os.MkdirAll(m.Dir, 0o755); err != nil {
		return err
	}
	cmd := exec.Command(m.Binary, "mirror", "--source", r.Source, "--target", r.Target, "--topics", r.Topic)
	_, err := m.launch("the mirror", cmd, m.Dir, nil)
	return err
}

// Leave ends the process.
func (m *Mirror) Leave(context.Context) error {
	defer m.Kill()
	return m.Exited()
}
