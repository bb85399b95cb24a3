package streams

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/streams/internal/state"
)

// Config describes an application. Only ID is required.
type Config struct {
	// ID names the consumer group, and is the prefix of internal topics and transactional ids.
	// Instances with the same ID share the work, and must have the same topology.
	ID string
	// Brokers are the addresses to connect to first. The default is 127.0.0.1:9092.
	Brokers []string
	// Client holds further options, such as TLS, SASL and compression.
	// Those that would break the guarantees are overridden or refused.
	Client []kgo.Opt

	// DeadLetters is an existing topic for bad records. If it is empty, a bad record stops the application.
	//
	// A dead letter is the record as it was read, from a source or a repartition topic, written in the same
	// transaction as the results. It gains the headers streams.topic, streams.partition, streams.offset,
	// streams.step and streams.error, which describe its first failure. The step that failed keeps its state
	// as it was; earlier steps and other branches keep their effects. A timestamp that the topic would refuse
	// becomes the present time.
	//
	// A result that time released, such as a final window, is itself the dead letter. It also has the
	// header streams.released, and its origin is the record that moved time.
	DeadLetters string

	// Storage is where state is kept. The default is memory.
	Storage Storage
	// AtLeastOnce does without transactions. After a failure, records may then take effect twice.
	AtLeastOnce bool
	// CommitInterval is how often results become visible. The default is 100 ms.
	CommitInterval time.Duration
	// SessionTimeout is how long a silent instance keeps its work, and bounds how long
	// its transaction stays open. The default is 10 s.
	SessionTimeout time.Duration
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// A Storage is a place for an instance's copy of its state; the changelog topics hold the original.
// Package ondisk provides one. It cannot be implemented outside this module.
type Storage interface {
	state.Storage
}

func (c Config) withDefaults() Config {
	if len(c.Brokers) == 0 {
		c.Brokers = []string{"127.0.0.1:9092"}
	}
	if c.Storage == nil {
		c.Storage = state.Memory()
	}
	c.CommitInterval = cmp.Or(c.CommitInterval, 100*time.Millisecond)
	c.SessionTimeout = cmp.Or(c.SessionTimeout, 10*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

func (a *App) checkConfig() {
	a.checkName("Config.ID", a.config.ID)
	if a.config.DeadLetters != "" {
		a.checkName("Config.DeadLetters", a.config.DeadLetters)
	}
	if a.config.CommitInterval < 0 || a.config.SessionTimeout < 0 {
		a.mistake("Config.CommitInterval and Config.SessionTimeout must not be negative")
	}
}
