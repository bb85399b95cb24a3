package bench

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/pprof"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/sasl"

	"millrace/bench/dial"
	"millrace/bench/load"
)

// gcPercent keeps the collector, which franz-go's buffers would start many
// times a second on so small a heap, out of the latencies.
const gcPercent = 400

type options struct {
	load.Config
	reread     string
	cpuProfile string
}

// A Target is the brokers to measure, and how to connect to them.
type Target struct {
	Brokers []string
	TLS     *tls.Config    // Nil is plaintext.
	SASL    sasl.Mechanism // Nil is no login.
}

// Command returns "bench". It calls target and jsonOutput once flags are parsed.
func Command(target func() (Target, error), jsonOutput func() bool) *cobra.Command {
	o := &options{Config: load.DefaultConfig()}
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure a Kafka broker's throughput and latency",
		Long: `Offer load to any Kafka broker on a fixed schedule, in a topic made for the run.

Latency counts from each record's intended send time, so a stall cannot hide.
A lost, duplicated, reordered or changed record fails the run.`,
		Example: `  millrace bench --rate 1000000 --duration 60s
  millrace bench --driver lean --rate 0 --connections 100 --partitions 1000 --batch-bytes 1KiB`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cmd.SilenceUsage = true
			t, err := target()
			if err != nil {
				return err
			}
			o.Brokers, o.Security = t.Brokers, dial.Security{TLS: t.TLS, SASL: t.SASL}
			o.applyRecords(cmd.Flags())
			return o.execute(cmd, jsonOutput())
		},
	}
	o.declare(cmd.Flags())
	return cmd
}

func (o *options) execute(cmd *cobra.Command, asJSON bool) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal need not wait for the clean-up.
	if os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	}
	o.OnSample = func(s load.Sample) { fmt.Fprintln(cmd.ErrOrStderr(), progressLine(s)) }

	result, err := o.profiled(ctx)
	switch {
	case result == nil:
		return err
	case asJSON:
		return errors.Join(err, json.NewEncoder(cmd.OutOrStdout()).Encode(result))
	}
	return errors.Join(err, writeTable(cmd.OutOrStdout(), result))
}

func (o *options) profiled(ctx context.Context) (*load.Result, error) {
	if o.cpuProfile == "" {
		return o.measure(ctx)
	}
	file, err := os.Create(o.cpuProfile)
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	result, err := o.measure(ctx)
	pprof.StopCPUProfile()
	return result, errors.Join(err, file.Close())
}

func (o *options) measure(ctx context.Context) (*load.Result, error) {
	if o.reread == "" {
		return load.Run(ctx, o.Config)
	}
	saved, err := os.ReadFile(o.reread)
	if err != nil {
		return nil, err
	}
	var earlier load.Result
	if err := json.Unmarshal(saved, &earlier); err != nil {
		return nil, fmt.Errorf("%q is not the JSON result of a run: %w", o.reread, err)
	}
	if !earlier.Config.Keep {
		return nil, fmt.Errorf("the run in %q deleted its topic: repeat it with --keep", o.reread)
	}
	return load.Reread(ctx, o.Config, earlier.Dataset)
}
