// Millrace is a Kafka-compatible log broker, and the commands that operate it.
package main

import (
	"os"

	"millrace/tools/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
