// Command counter is the Go side of "make bench-streams", and the twin of bench/peer/Counter.java.
// It is a program of its own so that its memory is an application's. The library has its defaults.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"millrace/streams"
	"millrace/streams/ondisk"
)

func main() {
	if err := count(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "counter:", err)
		os.Exit(1)
	}
}

// count does the peer.Job that args describe, until it is told to stop.
func count(args []string) error {
	if len(args) != 7 {
		return errors.New("give BROKER ID INPUT OUTPUT WINDOW_MS GRACE_MS STATE_DIR; 0 is no window, and an empty directory is memory")
	}
	cfg, input, output := streams.Config{Brokers: args[:1], ID: args[1]}, args[2], args[3]
	window, badWindow := time.ParseDuration(args[4] + "ms")
	grace, badGrace := time.ParseDuration(args[5] + "ms")
	if err := errors.Join(badWindow, badGrace); err != nil {
		return err
	}
	if dir := args[6]; dir != "" {
		cfg.Storage = ondisk.Dir(dir)
	}
	app := streams.New(cfg)
	records := streams.From(app, input, streams.String(), streams.Bytes())
	if window == 0 {
		records.Count("counts").To(output)
	} else {
		streams.Window(records, streams.Tumbling(window).Grace(grace).Final()).Count("counts").To(output)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return app.Run(ctx)
}
