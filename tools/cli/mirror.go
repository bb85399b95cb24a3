package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"millrace/tools/mirror"
	"millrace/tools/web"
)

const maxMirrorScrapers = 16

// mirrorRun holds the flags of the running mirror.
type mirrorRun struct {
	*mirrorFlags
	topics, groups, prefix, http string
	throttle                     throttle
	acceptLoss                   []string
}

func mirrorCommand() *cobra.Command {
	flags := new(mirrorFlags)
	r := mirrorRun{mirrorFlags: flags}
	cmd := &cobra.Command{
		Use:   "mirror",
		Short: "Copy topics from another cluster, with the same offsets, until stopped",
		Example: "  millrace mirror --source kafka:9092 --target millrace:9092 --topics 'orders.*'\n" +
			"  millrace mirror --source east:9092 --target west:9092 --topics '.*' --prefix east --throttle 50MB/s",
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
		RunE:                       r.run,
	}
	cmd.Flags().StringVar(&r.topics, "topics", "", "copy the topics whose whole name matches `REGEX`")
	cmd.Flags().StringVar(&r.groups, "groups", "", "copy the offsets of the groups whose whole name matches `REGEX`; '' for none (default all, but none with --prefix)")
	cmd.Flags().StringVar(&r.prefix, "prefix", "", "name each copy `SITE`.TOPIC, and copy no copies")
	cmd.Flags().Var(&r.throttle, "throttle", "limit fetching to this `RATE`, such as 50MB/s (default none)")
	cmd.Flags().StringVar(&r.http, "http", "", "serve /metrics and /healthz, without a login, at `HOST:PORT`")
	cmd.Flags().StringSliceVar(&r.acceptLoss, "accept-loss", nil, "let `TOPIC` go on without the records that it has lost so far")
	cmd.AddCommand(mirrorSubcommands(flags)...)
	flags.declare(cmd)
	return cmd
}

func (r *mirrorRun) config() (cfg mirror.Config, err error) {
	cfg = mirror.Config{Prefix: mirror.Prefix(r.prefix), AcceptLoss: r.acceptLoss}
	if r.topics == "" {
		return cfg, errors.New("name the topics to copy with --topics, such as --topics 'orders.*'")
	}
	if cfg.Topics, err = mirror.Pattern(r.topics); err != nil {
		return cfg, fmt.Errorf("--topics takes a regular expression, such as 'orders.*': %w", err)
	}
	if r.groups != "" {
		if cfg.Groups, err = mirror.Pattern(r.groups); err != nil {
			return cfg, fmt.Errorf("--groups takes a regular expression, such as 'billing.*': %w", err)
		}
	}
	if err := cfg.Prefix.Check(); err != nil {
		return cfg, fmt.Errorf("--prefix: %w", err)
	}
	if r.throttle.rate != unthrottled {
		cfg.Rate = float64(r.throttle.rate)
	}
	for _, name := range r.acceptLoss {
		if err := checkTopicName(name); err != nil {
			return cfg, fmt.Errorf("--accept-loss: %w", err)
		}
	}
	return cfg, nil
}

func (r *mirrorRun) run(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return unknownCommand(cmd, args[0])
	}
	// Between active sites a group of one name is two readers, and one must not move the other.
	if !cmd.Flags().Changed("groups") && r.prefix == "" {
		r.groups = ".*"
	}
	cfg, err := r.config()
	if err != nil {
		return usageError(cmd, err)
	}
	cfg.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	if r.wantsJSON() {
		cfg.Logger = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
	}
	// A mirror that is turned away at the start has the wrong flags. Later it is an outage like any other.
	ctx, reject := context.WithCancelCause(cmd.Context())
	defer reject(nil)
	var reached atomic.Bool
	cfg.Reached = func() { reached.Store(true) }
	rejected := func(cause error) {
		if !reached.Load() {
			reject(cause)
		}
	}
	if cfg.Source, err = r.source.open(ctx, rejected); err != nil {
		return err
	}
	defer cfg.Source.Close()
	if cfg.Target, err = r.target.open(ctx, rejected); err != nil {
		return err
	}
	defer cfg.Target.Close()
	if r.http != "" {
		server, err := serveMirrorMetrics(r.http, &cfg)
		if err != nil {
			return err
		}
		defer func() { _ = server.Close() }() // Only scrapes are cut short.
	}
	if err := mirror.Run(ctx, cfg); err != nil || cmd.Context().Err() != nil {
		return err
	}
	return context.Cause(ctx)
}

func serveMirrorMetrics(address string, cfg *mirror.Config) (*http.Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--http takes a free HOST:PORT: %w", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	cfg.Metrics = registry
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	cfg.Logger.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return web.Serve(listener, routes, maxMirrorScrapers, cfg.Logger), nil
}
