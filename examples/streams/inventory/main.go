// Inventory turns sales and shipments into stock levels and reorders. Its arguments are brokers.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"millrace/streams"
	"millrace/streams/ondisk"
)

var config = streams.Config{ID: "inventory", DeadLetters: "rejected"}

func main() {
	dir := flag.String("state", "", "keep state in this `directory` instead of memory")
	flag.Parse()
	config.Brokers = flag.Args()
	if *dir != "" {
		config.Storage = ondisk.Dir(*dir)
	}
	app := streams.New(config)
	build(app)

	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if err := app.Run(ctx); err != nil {
		log.Fatal(err)
	}
}
