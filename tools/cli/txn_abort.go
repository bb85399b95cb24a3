package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type txnAbort struct {
	*shared
	force bool

	// These name a transaction in one partition.
	topic       string
	partition   int32
	startOffset int64
	producerID  int64 // Negative for any.
}

func txnAbortCommand(s *shared) *cobra.Command {
	a := &txnAbort{shared: s}
	cmd := &cobra.Command{
		Use:   "abort (ID | --topic TOPIC --partition N --start-offset OFFSET)",
		Short: "Abort a transaction by fencing its producer, or a hanging one in one partition",
		Example: "  millrace txn abort billing-1 --yes\n" +
			"  millrace txn abort --topic orders --partition 3 --start-offset 5120 --yes",
		Args: cobra.ArbitraryArgs,
		RunE: a.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&a.topic, "topic", "", "the `TOPIC` in which a transaction hangs")
	flags.Int32VarP(&a.partition, "partition", "p", 0, "its partition `N`")
	flags.Int64Var(&a.startOffset, "start-offset", 0, "the `OFFSET` from which it is open")
	flags.Int64Var(&a.producerID, "producer-id", 0, "its producer `N`, if several are open from that offset")
	flags.BoolVar(&a.force, "force", false, "fence an id that has no ongoing transaction, or abort in a partition one that its coordinator knows")
	declareYes(cmd)
	cmd.MarkFlagsRequiredTogether("topic", "partition", "start-offset")
	return cmd
}

func (a *txnAbort) run(cmd *cobra.Command, args []string) error {
	given := cmd.Flags().Changed
	if given("topic") == (len(args) > 0) || given("producer-id") && !given("topic") {
		return usageError(cmd, errors.New("name either a transactional id, or --topic, --partition and --start-offset"))
	}
	abort, err := a.inPartition, cmp.Or(atLeast(cmd, "start-offset", a.startOffset, 0), atLeast(cmd, "producer-id", a.producerID, 0))
	if !given("producer-id") {
		a.producerID = -1
	}
	if given("topic") {
		err = cmp.Or(err, checkTopicName(a.topic))
	} else {
		abort, err = func(cmd *cobra.Command, c *cluster) error { return a.byFencing(cmd, c, args[0]) }, txnArguments(cmd, args)
	}
	if err != nil {
		return err
	}
	c, err := a.connect(cmd.Context())
	if err != nil {
		return err
	}
	defer c.close()
	return abort(cmd, c)
}

type fencedID struct {
	ID     string `json:"transactional_id"`
	Status string `json:"status"`
}

// byFencing does what a new producer with the same id would.
func (a *txnAbort) byFencing(cmd *cobra.Command, c *cluster, id string) error {
	d, err := await(cmd.Context(), c, func(ctx context.Context, c *cluster) (txnDescription, error) { return c.describeTransaction(ctx, id) })
	switch {
	case err != nil:
		return err
	case d.State != txnOngoing && !a.force:
		return fmt.Errorf("transactional id %.255q has no ongoing transaction: it is %s; --force fences its producer even so", id, d.State)
	}
	loss := fmt.Sprintf("this fences producer %d, which then fails until it is restarted, and aborts whatever it has open", d.ProducerID)
	if err := a.confirmShown(cmd, d, d.rows(), loss); err != nil {
		return err
	}
	fenced, err := await(cmd.Context(), c, d.fence)
	if err != nil {
		return err
	}
	return a.print(cmd, fenced, table{{"fenced " + clipped(id) + ", and aborted whatever it had open"}})
}

// fence is told CONCURRENT_TRANSACTIONS until the abort is complete.
func (d txnDescription) fence(ctx context.Context, c *cluster) (fencedID, error) {
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &d.ID, d.TimeoutMillis
	for {
		resp, err := req.RequestWith(ctx, c.client)
		if err == nil {
			err = kerr.ErrorForCode(resp.ErrorCode)
		}
		if !errors.Is(err, kerr.ConcurrentTransactions) || !pause(ctx) {
			return fencedID{d.ID, "fenced"}, txnError(d.ID, err)
		}
	}
}

type abortedTransaction struct {
	producerState
	Status string `json:"status"`
}

// inPartition writes an abort marker in the coordinator's stead.
func (a *txnAbort) inPartition(cmd *cobra.Command, c *cluster) error {
	p, err := await(cmd.Context(), c, a.findAbortable)
	if err != nil {
		return err
	}
	loss := fmt.Sprintf("this hides the transaction's records in %v from readers of committed records, for good", partitionKey{p.Topic, p.Partition})
	if err := a.confirmShown(cmd, p, producerRows([]producerState{p}), loss); err != nil {
		return err
	}
	aborted, err := await(cmd.Context(), c, p.abort)
	if err != nil {
		return err
	}
	return a.print(cmd, aborted, table{{
		fmt.Sprintf("aborted the transaction of producer %d in %v from offset %d", p.ProducerID, partitionKey{p.Topic, p.Partition}, *p.StartOffset),
	}})
}

func (a *txnAbort) findAbortable(ctx context.Context, c *cluster) (p producerState, _ error) {
	found, err := c.producersOf(ctx, a.topic, []int32{a.partition})
	found = slices.DeleteFunc(found, func(p producerState) bool {
		return p.closed() || *p.StartOffset != a.startOffset || a.producerID >= 0 && p.ProducerID != a.producerID
	})
	if err == nil && len(found) == 1 && !a.force {
		found, err = c.requireHanging(ctx, found)
	}
	switch where := (partitionKey{a.topic, a.partition}); {
	case err != nil:
		return p, err
	case len(found) == 0:
		return p, fmt.Errorf("%v has no such transaction open from offset %d; see \"millrace txn producers\"", where, a.startOffset)
	case len(found) > 1:
		return p, fmt.Errorf("%v has %d transactions open from offset %d; choose one with --producer-id", where, len(found), a.startOffset)
	}
	return found[0], nil
}

// requireHanging returns the one transaction that it is given, or none if that has just ended.
func (c *cluster) requireHanging(ctx context.Context, one []producerState) ([]producerState, error) {
	open, err := c.openTransactions(ctx, one)
	if err != nil {
		return nil, err
	}
	if d := open[one[0].ProducerID]; d.covers(one[0]) {
		return nil, fmt.Errorf("the transaction does not hang: its coordinator has it as %s, under the id %.255q; abort it by that id. "+
			"--force aborts it in this partition alone, and the rest may still commit", d.State, d.ID)
	}
	return c.unchangedAmong(ctx, one)
}

// abort looks first each time that it is tried, since a marker ends whichever
// transaction the producer has open.
func (p producerState) abort(ctx context.Context, c *cluster) (abortedTransaction, error) {
	now, err := c.producersIn(ctx, []partitionKey{{p.Topic, p.Partition}})
	if err != nil {
		return abortedTransaction{}, err
	}
	if !slices.ContainsFunc(now, func(o producerState) bool { return !o.closed() && o.sighting() == p.sighting() }) {
		return abortedTransaction{}, errors.New("the transaction has ended or grown meanwhile, perhaps by this command's marker")
	}
	marker := kadm.TxnMarkers{ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, CoordinatorEpoch: max(0, p.CoordinatorEpoch)}
	marker.Topics.Add(p.Topic, p.Partition)
	written, err := c.admin.WriteTxnMarkers(ctx, marker)
	answer, answered := written[p.ProducerID].Topics[p.Topic].Partitions[p.Partition]
	if !answered {
		answer.Err = cmp.Or(err, errLeftOut)
	}
	return abortedTransaction{p, "aborted"}, partitionError(p.Topic, p.Partition, answer.Err)
}
