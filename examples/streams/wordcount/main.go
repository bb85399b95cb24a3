// Wordcount counts the words of the topic lines, exactly once. Its arguments are brokers.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"millrace/streams"
)

func main() {
	app := streams.New(streams.Config{ID: "word-count", Brokers: os.Args[1:]})
	lines := streams.From(app, "lines", streams.String(), streams.String())
	words := streams.FlatMap(lines, streams.String(), func(_, line string) ([]string, error) {
		return strings.Fields(strings.ToLower(line)), nil
	})
	byWord := streams.Rekey(words, streams.String(), func(_, word string) (string, error) { return word, nil })
	counts := byWord.Count("counts").Updates()
	streams.Map(counts, streams.String(), func(_ string, n int64) (string, error) { return fmt.Sprint(n), nil }).To("words")

	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if err := app.Run(ctx); err != nil {
		log.Fatal(err)
	}
}
