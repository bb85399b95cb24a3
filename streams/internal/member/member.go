package member

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/streams/internal/state"
	"millrace/streams/internal/task"
)

// farewellTime bounds each courtesy at the end, which the brokers' timeouts would otherwise do.
const farewellTime = 2 * time.Second

// Config is streams.Config, checked and with its defaults.
type Config struct {
	ID             string
	Brokers        []string
	Client         []kgo.Opt
	Storage        state.Storage
	AtLeastOnce    bool
	CommitInterval time.Duration
	SessionTimeout time.Duration
	Logger         *slog.Logger
}

// A Member is one instance of an application.
type Member struct {
	board board
	cfg   *Config
	plan  *task.Plan

	client  *kgo.Client
	group   *group
	storage state.Instance
	txnID   string // Empty at least once.
}

// New returns a member that has touched nothing yet.
func New(cfg Config, plan *task.Plan) *Member {
	m := &Member{cfg: &cfg, plan: plan}
	if !cfg.AtLeastOnce {
		m.txnID = cfg.ID + "-" + rand.Text()
	}
	return m
}

// Host answers queries about the member, before, during and after Run.
func (m *Member) Host() task.Host { return &m.board }

// Run processes until ctx ends, and then commits and returns nil. It is called once.
func (m *Member) Run(ctx context.Context) (err error) {
	if m.client, err = newControlClient(m.cfg); err != nil {
		return err
	}
	defer m.client.Close()
	if m.storage, err = m.cfg.Storage.Open(m.cfg.ID); err != nil {
		return fmt.Errorf("opening the state: %w", err)
	}
	m.group = &group{client: m.client, id: m.cfg.ID, timeout: m.cfg.SessionTimeout, seat: seat{generation: -1}}

	err = m.serve(ctx)
	if closeErr := m.storage.Close(); closeErr != nil {
		err = errors.Join(err, fmt.Errorf("closing the state: %w", closeErr))
	}
	// Only now, so that whoever takes over on this machine finds the state free.
	m.farewell("leave the group", m.group.leave)
	return err
}

// serve runs a worker for each layout of the topics. Only at first is a cluster that does not answer an error.
func (m *Member) serve(ctx context.Context) error {
	for first := true; ; first = false {
		l, err := m.prepare(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case isDoubt(err) && !first:
			m.cfg.Logger.Warn("trying again", "error", err)
			sleep(ctx, time.Second)
			continue
		case err != nil:
			return err
		}
		if err := newWorker(m, l).run(ctx); !errors.Is(err, errGrown) {
			return err
		}
		m.cfg.Logger.Info("starting over, since a topic has gained partitions")
	}
}

func (m *Member) farewell(what string, do func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	if err := do(ctx); err != nil {
		m.cfg.Logger.Warn("could not "+what, "error", err)
	}
}

// abort ends the open transaction of a producer that has been closed, which would hold up readers until it timed out.
func (m *Member) abort(ctx context.Context) error {
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &m.txnID, int32(m.cfg.SessionTimeout.Milliseconds())
	_, err := req.RequestWith(ctx, m.client)
	return err
}
