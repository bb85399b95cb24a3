package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"millrace/tools/cli/dial"
	"millrace/tools/cli/display"
	"millrace/tools/cli/serve"
)

// firstHTTPPort plus its id is the HTTP port of a node that shares a machine.
const firstHTTPPort = 9640

// An invitation is how to start a node that joins the cluster.
type invitation struct {
	Node    int32    `json:"node"`
	Join    string   `json:"join"`
	Command []string `json:"command"`

	advice string
}

func clusterJoinCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "join",
		Short:   "Print the command that starts a new node of this cluster",
		Example: "  millrace cluster join --host n4.example.net",
		Args:    cobra.NoArgs,
	}
	host := cmd.Flags().String("host", "", "the `NAME` or IP address by which clients and nodes reach the new node's machine")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := serve.CheckHost(*host); *host != "" && err != nil {
			return fmt.Errorf("--host: %w", err)
		}
		in, err := ask(cmd.Context(), s, surveyed(func(ctx context.Context, v *survey) (invitation, error) { return v.invite(ctx, *host) }))
		if err != nil {
			return err
		}
		in.secure(s.target.Security)
		err = s.print(cmd, in, table{{display.Command(in.Command...)}})
		notef(cmd, "%s; once it is ready, \"millrace cluster rebalance\" gives it partitions", in.advice)
		return err
	}
	return cmd
}

func (v *survey) invite(ctx context.Context, host string) (invitation, error) {
	q, err := v.describeQuorum(ctx)
	if err != nil {
		return invitation{}, err
	}
	in := invitation{Node: freeID(slices.Concat(v.nodeIDs(), q.members)), Join: q.peers[q.leader]}
	model := v.node(q.leader)
	if in.Join == "" || model == nil {
		return in, errors.New("the cluster has no peer listener to join; first restart its node with --peer-listen HOST:PORT")
	}
	in.Command = []string{"millrace", "serve", "--node-id", decimal(in.Node), "--join", in.Join}
	peerHost, peerPort := splitPort(in.Join)
	switch {
	case serve.IsLoopback(in.Join) && (host == "" || serve.IsLoopback(joinPort(host, 1))):
		in.placeBeside(v, q, cmp.Or(host, peerHost))
	case serve.IsLoopback(in.Join):
		return in, fmt.Errorf("the cluster's peer address, %s, is loopback, which %s cannot reach; restart its nodes with a --peer-listen on their network", in.Join, host)
	default:
		_, clientPort := splitPort(model.Address)
		in.placeOn(host, clientPort, peerPort)
	}
	return in, nil
}

// secure gives the node a listener like the one that was asked. Brokers do not tell of their
// others, nor whether their peer links have TLS, so those are taken to have it if this one does.
func (in *invitation) secure(like *dial.Security) {
	if like.Scheme() == "plaintext" {
		return
	}
	in.setScheme("--listen", like.Scheme())
	if like.TLS == nil {
		in.advice += "; add the other nodes' further listeners and TLS flags, and ssl:// in --peer-listen if they have it"
		return
	}
	in.setScheme("--peer-listen", "ssl")
	in.Command = append(in.Command, "--tls-cert", "NODE.pem", "--tls-key", "NODE.key", "--peer-ca", "CA.pem")
	if like.SASL == nil && like.TLS.GetClientCertificate != nil {
		in.Command = append(in.Command, "--tls-client-ca", "CLIENT-CA.pem")
	}
	in.advice += "; add the other nodes' further listeners and TLS flags, and drop --peer-ca and the ssl:// of --peer-listen if their peer links have no TLS"
	if !slices.Contains(in.Command, "--advertise") {
		in.advice += "; if its certificate is for a certain name, give that with --host"
	}
}

func (in *invitation) setScheme(flag, scheme string) {
	address := &in.Command[slices.Index(in.Command, flag)+1]
	*address = scheme + "://" + *address
}

// freeID prefers an id above all others, which is less likely to have been in use.
func freeID(taken []int32) int32 {
	id := slices.Max(taken)
	for slices.Contains(taken, id) {
		id = id%math.MaxInt32 + 1
	}
	return id
}

// placeBeside gives the node the next ports of a cluster on one machine.
func (in *invitation) placeBeside(v *survey, q quorum, host string) {
	var clients, peers []int
	for _, n := range v.nodes {
		_, client := splitPort(n.Address)
		_, peer := splitPort(q.peers[n.ID])
		clients, peers = append(clients, client), append(peers, peer)
	}
	taken := slices.Concat(clients, peers)
	next := func(port int) string {
		for slices.Contains(taken, port) || port > math.MaxUint16 {
			port = max(1024, (port+1)%math.MaxUint16)
		}
		taken = append(taken, port)
		return joinPort(host, port)
	}
	client, peer := next(slices.Max(clients)), next(slices.Max(peers))
	in.Command = append(in.Command, "--data-dir", "data-"+decimal(in.Node),
		"--listen", client, "--peer-listen", peer, "--http", next(firstHTTPPort+int(in.Node)))
	if _, err := netip.ParseAddr(host); err != nil { // A listener advertises its address, which a certificate for the name lacks.
		in.Command = append(in.Command, "--advertise", client, "--peer-advertise", peer)
	}
	in.advice = "run that on the cluster's machine, with --cluster-secret-file if the other nodes have one"
}

// placeOn gives the node the same ports as the others, on a machine of its own.
// With no host, the node advertises that machine's name.
func (in *invitation) placeOn(host string, clientPort, peerPort int) {
	all := "0.0.0.0"
	if addr, err := netip.ParseAddr(host); err == nil && addr.Is6() {
		all = "::"
	}
	in.Command = append(in.Command, "--data-dir", "/var/lib/millrace", "--cluster-secret-file", "/etc/millrace/cluster.secret",
		"--listen", joinPort(all, clientPort), "--peer-listen", joinPort(all, peerPort))
	if host != "" {
		in.Command = append(in.Command, "--advertise", joinPort(host, clientPort), "--peer-advertise", joinPort(host, peerPort))
	}
	in.advice = "copy the cluster's secret to the new machine, and run that there with your own paths"
}

// splitPort gives port 0 for an address that is not known.
func splitPort(address string) (host string, port int) {
	host, digits, _ := net.SplitHostPort(address)
	port, _ = strconv.Atoi(digits)
	return host, port
}

func joinPort(host string, port int) string { return net.JoinHostPort(host, decimal(port)) }
