package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestASecondSignalExitsAtOnce(t *testing.T) {
	// A configuration file that never ends keeps serve from stopping cleanly.
	path := filepath.Join(t.TempDir(), "endless.yaml")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "millrace", "serve", "--config", path)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	fifo, err := os.OpenFile(path, os.O_WRONLY, 0) // Returns once serve has opened it.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = fifo.Close() })
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
	}
	// Two threads may take the signals in either order.
	err = cmd.Wait()
	if status := cmd.ProcessState.ExitCode(); status != 128+int(syscall.SIGTERM) && status != 128+int(syscall.SIGINT) {
		t.Fatalf("ended with %v", err)
	}
}

func TestASignalsEchoIsNotASecondSignal(t *testing.T) {
	for echo, want := range map[time.Duration]os.Signal{time.Hour: syscall.SIGTERM, -time.Hour: syscall.SIGINT} {
		signals := make(chan os.Signal, 2)
		signals <- syscall.SIGINT
		signals <- syscall.SIGTERM
		if got := nextSignal(signals, syscall.SIGINT, time.Now().Add(echo)); got != want {
			t.Errorf("with %v of the echo left: got %v, want %v", echo, got, want)
		}
	}
}

func TestEveryClientCommandTakesTheSharedFlags(t *testing.T) {
	local := []string{"millrace serve", "millrace version", "millrace completion", "millrace doctor", "millrace inspect"}
	for queue := newRoot().Commands(); len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
		cmd := queue[0]
		if cmd.Flag("password") != nil {
			t.Errorf("%s takes a password as an argument", cmd.CommandPath())
		}
		isLocal := slices.ContainsFunc(local, func(path string) bool { return strings.HasPrefix(cmd.CommandPath(), path) })
		names := []string{"brokers", "command-config", "output", "tls", "tls-ca", "tls-client-cert", "tls-client-key", "user", "mechanism", "password-file"}
		if strings.HasPrefix(cmd.CommandPath(), "millrace mirror") {
			security := names[3:]
			names = []string{"output", "source", "source-config", "target", "target-config"}
			for _, name := range security {
				names = append(names, "source-"+name, "target-"+name)
			}
		}
		for _, name := range names {
			if cmd.Flag(name) == nil && !isLocal {
				t.Errorf("%s lacks --%s", cmd.CommandPath(), name)
			}
		}
	}
}

func TestTheReferenceNamesEveryCommandAndFlag(t *testing.T) {
	var text []byte
	for _, page := range []string{"commands", "configuration", "inspect", "disks", "mirror"} {
		content, err := os.ReadFile("../../docs/" + page + ".md")
		if err != nil {
			t.Fatal(err)
		}
		text = append(text, content...)
	}
	want := func(cmd *cobra.Command, mention string) {
		if !strings.Contains(string(text), mention) {
			t.Errorf("%s: the reference in docs/ lacks %s", cmd.CommandPath(), mention)
		}
	}
	for queue := []*cobra.Command{newRoot()}; len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
		cmd := queue[0]
		want(cmd, cmd.CommandPath())
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { want(cmd, "`--"+f.Name) })
	}
}
