// Package streams reads Kafka topics, transforms, aggregates and joins them, and writes topics, exactly once.
// It is a client library: it needs only a broker, Millrace or Apache Kafka, and scales out when more
// instances run with the same [Config.ID].
//
//	app := streams.New(streams.Config{ID: "word-count"})
//	lines := streams.From(app, "lines", streams.String(), streams.String())
//	words := streams.FlatMap(lines, streams.String(), func(_, line string) ([]string, error) { return strings.Fields(line), nil })
//	byWord := streams.Rekey(words, streams.String(), func(_, word string) (string, error) { return word, nil })
//	byWord.Count("counts").To("word-counts")
//	err := app.Run(ctx)
//
// # Building
//
// Build the whole topology from one goroutine, then call [App.Run], which reports any mistakes made in
// building. Package streamstest runs the same topology with no broker.
//
// A stream knows the [Codec] of its keys and of its values, so only a step that makes a new type is given one.
// A step that keeps state has a name, of letters, digits, '.', '_' and '-'. Its topics are ID-NAME-changelog and,
// after [Rekey], ID-NAME-repartition. Renaming the step abandons its state; other edits rename nothing.
//
// # Running
//
// One goroutine calls all of an instance's functions. A record passes through the steps that read a stream in
// the order in which they were added, each to its end before the next. They share its key and value, so a
// function must not modify either. A function may see a record again after a crash or a rebalance: exactly once
// holds for topics and state, not for other effects.
//
// A result has the event time and the headers of the record that caused it, except that an aggregate's time never
// goes back. Keys choose partitions as they do in Java's producer and franz-go's. Topics that feed the same
// state must have the same number of partitions and place keys alike, and in that way if a rekeyed stream
// feeds it too. [Rekey] puts right a stream that does not.
//
// # Nulls
//
// A null key reaches functions as the zero value, stays null until [Rekey], and makes a bad record at a step
// that keeps state. A null value deletes its key from a table. In a stream it is decoded from nil, and stays
// null until a step replaces it. [Nullable] tells nulls from values, and makes new ones.
//
// # Bad records
//
// A record is bad if it does not decode or encode, if a function returns an error for it or panics, if its
// event time is not in the years 1970 to 2261, if its key is not in the partition where a rekeyed stream would
// meet it, or if a topic would refuse a result for its size, its time or its lack of a key. It stops the
// application with a [RecordError], or goes to [Config.DeadLetters]. It is never dropped in silence.
package streams
