package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"millrace/broker"
	"millrace/coordinator/controller"
	"millrace/tools/cli/display"
	"millrace/tools/cli/machine"
	"millrace/tools/console"
	"millrace/tools/web"
)

// Command returns "millrace serve". Cancelling its context stops the node cleanly.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a broker",
		Long: "Run a broker.\n\n" +
			"Each flag is also a variable (--data-dir is MILLRACE_DATA_DIR) and a key in the YAML file\n" +
			"that --config names. A flag wins over a variable, and a variable over the file.",
		Example: "  millrace serve --data-dir /var/lib/millrace --listen 0.0.0.0:9092 --advertise broker1:9092\n" +
			"  " + passwordVariable + "=... millrace serve --listen sasl_ssl://0.0.0.0:9092 --advertise broker1:9092 \\\n" +
			"    --tls-cert broker1.pem --tls-key broker1.key --superuser admin\n" +
			"  millrace serve --node-id 1 --listen 0.0.0.0:9092 --advertise n1:9092 --peer-listen 0.0.0.0:9093 \\\n" +
			"    --voters 1@n1:9093,2@n2:9093,3@n3:9093 --cluster-secret-file cluster.secret",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd) },
	}
	declareFlags(cmd.Flags())
	return cmd
}

func run(cmd *cobra.Command) error {
	vs, err := gather(cmd.Flags(), os.Getenv)
	if err != nil {
		return err
	}
	have, err := machine.Measure()
	if err != nil {
		return err
	}
	p, err := newPlan(vs, have)
	if err != nil {
		return err
	}
	p.node.Logger = slog.New(p.logFormat(cmd.ErrOrStderr()))
	if err := p.readSuperuserPassword(); err != nil {
		return err
	}
	p.warn(have, os.Environ())
	p.warnOfExposure()
	p.keys.poll(p.node.Logger)
	files, err := machine.RaiseFileLimit()
	if err != nil {
		return err
	}
	p.node.VisitorFiles = visitorFiles(files)
	p.node.MaxFiles = files - httpConnections(files) - p.node.VisitorFiles
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), p.procs(have.UsableCPUs)))
	p.limitHeap(have.Memory)
	flush, err := p.openAudit(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	defer flush()
	go p.keys.watch(cmd.Context(), p.node.Logger)
	return p.serve(cmd.Context(), cmd.Root().Version, httpConnections(files), cmd.OutOrStdout())
}

// warn logs what is allowed but is probably a mistake.
func (p *plan) warn(have machine.Resources, environment []string) {
	if p.node.Memory > have.Memory {
		p.node.Logger.Warn("--memory is more than this process can have", "memory", display.Size(p.node.Memory), "limit", display.Size(have.Memory))
	}
	if listed := p.voterAddress(); listed != "" && listed != p.node.Peers.Advertise {
		p.node.Logger.Warn("--voters and --peer-advertise differ, and founders dial the first", "voters", listed, "peer-advertise", p.node.Peers.Advertise)
	}
	if n := len(p.node.Peers.Voters); n > 0 && n%2 == 0 {
		p.node.Logger.Warn("an even number of voters survives no more failures than one fewer", "voters", n)
	}
	for _, entry := range environment {
		if name, meant := misspeltVariable(entry); meant != "" {
			p.node.Logger.Warn("ignoring an unknown variable", "name", name, "nearest", meant)
		}
	}
}

// serve binds the HTTP port first, so that a busy one leaves the disks untouched.
func (p *plan) serve(ctx context.Context, version string, httpConnections int, out io.Writer) error {
	listener, err := web.Listen(p.http, p.https)
	if err != nil {
		return adviseOnBind(err, "--http")
	}
	defer listener.Close()
	sys, err := openBackend(p.io, openRing, p.node.Logger)
	if err != nil {
		return err
	}
	node, err := broker.Start(sys, p.node)
	if err != nil {
		return cmp.Or(adviseOnBind(err, p.flagToBlame(err)), sys.Close())
	}
	site, pages := p.site(node), console.New(node)
	site.Console, site.Metrics = pages, p.metrics(node, version, sys.Name())
	server := web.Serve(listener, web.Handler(site), httpConnections, p.node.Logger)
	go notifySystemd(node, p.node.Logger)
	p.supervise(ctx, node, listener.Addr(), sys.Name(), out)
	_ = server.Close() // Readers have nothing to finish.
	pages.Close()
	return cmp.Or(p.outcome(node), sys.Close())
}

// outcome counts it as no failure that a running node was removed from its cluster, or
// a supervisor would start it again and again. Starting a removed node does fail.
func (p *plan) outcome(node *broker.Node) error {
	err := node.Err()
	select {
	case <-node.Started():
		if errors.Is(err, controller.ErrRemoved) {
			p.node.Logger.Warn("stopped", "cause", err)
			return nil
		}
	default:
	}
	return err
}

// flagToBlame tells by its address which listener a node could not bind.
func (p *plan) flagToBlame(err error) string {
	if strings.Contains(err.Error(), " "+p.node.Peers.Listen.String()+":") {
		return "--peer-listen"
	}
	return "--listen"
}

// supervise returns when the node has stopped.
func (p *plan) supervise(ctx context.Context, node *broker.Node, http net.Addr, backend string, out io.Writer) {
	p.node.Logger.Info("starting", "node", p.node.NodeID, "readyz", p.httpURL(http)+"/readyz")
	started, stop := node.Started(), ctx.Done()
	ticker := time.NewTicker(waitNoteInterval)
	defer ticker.Stop()
	ticks, waits := ticker.C, waitNotes{node: p.node.NodeID, out: out}
	for {
		select {
		case <-ticks:
			waits.note(node.Ready())
		case <-started:
			started, ticks = nil, nil
			mode := node.Image().Policy().Mode()
			p.warnOfMode(mode)
			p.warnOfHTTP(node.LoginNeeded(p.http.Addr()))
			fmt.Fprint(out, p.banner(node.Addrs(), node.PeerAddr(), http, backend, mode))
		case <-stop:
			started, ticks, stop = nil, nil, nil
			node.Stop()
			p.node.Logger.Info("finishing what is in flight; a second signal exits at once")
		case <-node.Done():
			return
		}
	}
}
