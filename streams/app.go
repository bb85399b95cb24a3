package streams

import (
	"errors"
	"fmt"
	"regexp"
	"sync/atomic"

	"millrace/streams/internal/task"
)

// An App is a topology, and one instance that runs it. It runs once.
type App struct {
	config   Config // With its defaults.
	topology topology
	mistakes []error

	started atomic.Bool
	host    atomic.Pointer[task.Host]
}

// New returns an application with no steps. Add them with [From] and [TableFrom].
func New(config Config) *App {
	return &App{config: config.withDefaults()}
}

// Stats describe one instance since it started. Records are counted when their transaction commits,
// so a retry counts nothing twice.
type Stats struct {
	// Processed counts the records read from source topics, late and bad ones too.
	// It leaves out their passage through repartition topics.
	Processed int64
	// Late counts the times that a record was left out because its window had closed.
	Late int64
	// DeadLetters counts the records written to [Config.DeadLetters].
	DeadLetters int64
	// Running and Restoring count the instance's tasks. A task is the steps
	// between repartition topics, for one partition.
	Running, Restoring int
}

// Stats may be called from any goroutine, also after Run has returned.
func (a *App) Stats() Stats {
	host := a.host.Load()
	if host == nil {
		return Stats{}
	}
	s := (*host).Stats()
	return Stats{Processed: s.Processed, Late: s.Late, DeadLetters: s.DeadLetters, Running: s.Running, Restoring: s.Restoring}
}

func init() {
	task.Start = func(app any, newHost func(*task.Plan) (task.Host, error)) error {
		return app.(*App).start(newHost)
	}
}

// start ends the building, and has the host that newHost makes answer queries.
func (a *App) start(newHost func(*task.Plan) (task.Host, error)) error {
	if a.started.Swap(true) {
		return errors.New("streams: an App runs only once; build another with New")
	}
	a.checkConfig()
	plan := a.plan()
	if len(a.mistakes) > 0 {
		return errors.Join(a.mistakes...)
	}
	host, err := newHost(plan)
	if err != nil {
		return err
	}
	a.host.Store(&host)
	return nil
}

// mistake notes an error in building, for start to return.
func (a *App) mistake(format string, args ...any) {
	a.mistakes = append(a.mistakes, fmt.Errorf("streams: "+format, args...))
}

// need notes a mistake unless a call was given all of its functions and codecs.
func (a *App) need(call string, given bool) {
	if !given {
		a.mistake("%s was given a nil function or codec", call)
	}
}

const maxTopicLength = 249

var topicCharacters = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// checkName notes a mistake unless name could be a topic's.
func (a *App) checkName(what, name string) {
	if !topicCharacters.MatchString(name) || len(name) > maxTopicLength || name == "." || name == ".." {
		a.mistake("%s: %q is not a valid name: use 1 to %d letters, digits, '.', '_' and '-'", what, name, maxTopicLength)
	}
}
