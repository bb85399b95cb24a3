package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/coordinator/access"
	"millrace/tools/cli/display"
)

const txnOngoing = "Ongoing"

var (
	// In these states a coordinator has markers yet to send.
	openTxnStates = []string{txnOngoing, "PrepareCommit", "PrepareAbort", "PrepareEpochFence"}
	txnStates     = slices.Concat(openTxnStates, []string{"Empty", "CompleteCommit", "CompleteAbort"})
)

func txnCommand() *cobra.Command {
	s := new(shared)
	cmd := commandGroup("txn", "Inspect transactions, find those that hang, and abort them",
		txnListCommand(s), txnDescribeCommand(s), txnProducersCommand(s), txnHangingCommand(s), txnAbortCommand(s))
	cmd.Aliases = []string{"transactions"}
	s.declareWithTimeout(cmd)
	return cmd
}

func txnError(id string, err error) error {
	return refusedOn(access.TransactionalID(id), fmt.Sprintf("transactional id %.255q", id), err, "")
}

type txnSummary struct {
	ID          string `json:"transactional_id"`
	State       string `json:"state"`
	ProducerID  int64  `json:"producer_id"`
	Coordinator int32  `json:"coordinator"`
}

func txnListCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List transactional ids",
		Example: "  millrace txn list --state ongoing",
		Args:    cobra.NoArgs,
	}
	states := cmd.Flags().StringSlice("state", nil, "only ids in these `STATES`, such as ongoing")
	producers := cmd.Flags().Int64Slice("producer-id", nil, "only the ids of producers `N,...`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := allAmong("state", *states, txnStates); err != nil {
			return err
		}
		listed, err := ask(cmd.Context(), s, func(ctx context.Context, c *cluster) (kadm.ListedTransactions, error) {
			return c.listTransactions(ctx, *producers, spelledAsBrokersDo(*states))
		})
		if err != nil {
			return err
		}
		summaries, rows := []txnSummary{}, table{{"TRANSACTIONAL ID", "STATE", "PRODUCER", "COORDINATOR"}}
		for _, t := range listed.Sorted() {
			summaries = append(summaries, txnSummary{t.TxnID, t.State, t.ProducerID, t.Coordinator})
			rows = append(rows, []string{clipped(t.TxnID), t.State, decimal(t.ProducerID), decimal(t.Coordinator)})
		}
		return s.print(cmd, summaries, rows)
	}
	return cmd
}

func spelledAsBrokersDo(states []string) []string {
	return slices.DeleteFunc(slices.Clone(txnStates), func(state string) bool { return len(states) == 0 || !among(state, states) })
}

type txnDescription struct {
	txnSummary
	ProducerEpoch int16      `json:"producer_epoch"`
	TimeoutMillis int32      `json:"timeout_ms"`
	OpenedAt      *time.Time `json:"opened_at"` // Nil unless a transaction is open.
	Partitions    assignment `json:"partitions"`
}

func txnDescribeCommand(s *shared) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe ID",
		Short:   "Show a transactional id's producer and its open transaction",
		Example: "  millrace txn describe billing-1",
		Args:    txnArguments,
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d, err := ask(cmd.Context(), s, func(ctx context.Context, c *cluster) (txnDescription, error) {
			return c.describeTransaction(ctx, args[0])
		})
		if err != nil {
			return err
		}
		return s.print(cmd, d, d.rows())
	}
	return cmd
}

func (c *cluster) describeTransaction(ctx context.Context, id string) (txnDescription, error) {
	described, err := c.admin.DescribeTransactions(ctx, id)
	t, answered := described[id]
	if !answered {
		t.Err = errLeftOut
	}
	if err := cmp.Or(err, t.Err); err != nil {
		return txnDescription{}, txnError(id, err)
	}
	d := txnDescription{txnSummary{id, t.State, t.ProducerID, t.Coordinator}, t.ProducerEpoch, t.TimeoutMillis, nil, assignment{}}
	if slices.Contains(openTxnStates, t.State) {
		d.OpenedAt = stampOf(t.StartTimestamp)
	}
	for topic, partitions := range t.Topics {
		d.Partitions[topic] = slices.Sorted(maps.Keys(partitions))
	}
	return d, nil
}

func (d txnDescription) rows() table {
	return table{
		{"transactional id:", clipped(d.ID)},
		{"state:", d.State},
		{"coordinator:", decimal(d.Coordinator)},
		{"producer:", fmt.Sprintf("%d, epoch %d", d.ProducerID, d.ProducerEpoch)},
		{"timeout:", display.Millis(int64(max(0, d.TimeoutMillis)))},
		{"opened:", ago(d.OpenedAt)},
		{"partitions:", cmp.Or(d.Partitions.String(), "-")},
	}
}

// stampOf returns nil for no time, and for one that JSON cannot spell: producers stamp their own records.
func stampOf(millis int64) *time.Time {
	if t := time.UnixMilli(millis).UTC(); millis >= 0 && t.Year() <= 9999 {
		return &t
	}
	return nil
}

func ago(t *time.Time) string {
	if t == nil {
		return "-"
	}
	return display.Millis(max(0, time.Since(*t)).Truncate(time.Second).Milliseconds()) + " ago"
}
