package inspect

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"millrace/engine"
	"millrace/netio"
	"millrace/tools/cli/display"
	"millrace/tools/cli/serve"
)

// accountName is the file, in the new directory, that keeps the account.
const accountName = "salvage.json"

// A salvage is one run of "millrace inspect salvage".
type salvage struct {
	into, sourcePath  string
	metadataPlan      string
	lastCopies        []string
	withoutCheckpoint bool

	cmd      *cobra.Command
	disk     netio.FS
	dirs     []*directory
	source   *directory
	home     *directory // Of the metadata.
	target   *engine.Salvage
	progress *progress
	seen     map[engine.LogID]bool
	account  account
}

func salvageCommand(format *display.Format) *cobra.Command {
	s := salvage{disk: serve.Disk(), seen: map[engine.LogID]bool{}}
	cmd := &cobra.Command{
		Use:   "salvage --into DIR",
		Short: "Copy all that is sound into a new data directory, and account for the rest",
		Long: "Copy all that is sound into a new data directory, and account for the rest.\n\n" +
			"Records keep their offsets. Stop the node, run this as its user, and start it with the new\n" +
			"directory in the place of the old one, which is not changed.",
		Example: "  millrace inspect salvage --data-dir /var/lib/millrace --into /mnt/spare/millrace\n" +
			"  millrace inspect salvage --data-dir /disk1/m --data-dir /disk2/m --source-dir /disk2/m --into /disk3/m --last-copy orders-3",
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&s.into, "into", "", "the new `DIR`, which must be empty or absent")
	flags.StringVar(&s.sourcePath, "source-dir", "", "the `DIR` to salvage, if the node has several")
	flags.StringArrayVar(&s.lastCopies, "last-copy", nil, "save this damaged `TOPIC-PARTITION` although it has other replicas, since they are lost too; repeatable")
	flags.BoolVar(&s.withoutCheckpoint, "without-checkpoint", false, "save partitions whose checkpoint is lost, although deleted or truncated records may return")
	flags.StringVar(&s.metadataPlan, "metadata", "", "`PLAN` for a damaged metadata log: rebuild it for a lone node, or rejoin the cluster without it")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s.cmd, s.progress = cmd, newProgress(cmd)
		if err := s.run(); err != nil {
			return err
		}
		err := format.Print(cmd.OutOrStdout(), s.account, s.account.rows())
		s.advise()
		return unlessClosed(err)
	}
	return cmd
}

func (s *salvage) run() error {
	release, err := s.open()
	defer release()
	if err != nil {
		return err
	}
	if err := s.check(); err != nil {
		return err
	}
	if s.target, err = engine.NewSalvage(s.disk, s.into); err != nil {
		return fmt.Errorf("cannot create the new directory: %w", err)
	}
	if err := s.write(); err != nil {
		return fmt.Errorf("%w. %s is unfinished, and no node will open it; remove it before you try again", err, s.into)
	}
	return nil
}

func (s *salvage) write() error {
	s.account = account{Source: s.source.Path, Into: s.into, Partitions: []partitionAccount{}}
	if err := s.source.Logs(engine.AllLogs, s.save); err != nil {
		return err
	}
	s.saveEmpty()
	if err := s.saveMetadata(); err != nil {
		return err
	}
	s.account.finish(s.source.findings())
	text, err := json.MarshalIndent(s.account, "", "  ")
	if err != nil {
		return err
	}
	if err := netio.WriteFile(s.disk, filepath.Join(s.into, accountName), append(text, '\n')); err != nil {
		return err
	}
	return s.target.Finish(s.source.Inspection)
}

func (s *salvage) save(l *engine.InspectedLog) error {
	s.seen[l.ID], s.progress.doing = true, "checking "+partitionName(l.LogSummary)
	plan, err := l.Plan(s.progress.add)
	if err != nil {
		return err
	}
	a := newPartitionAccount(l, plan)
	if !plan.Whole() && s.leftToPeers(l.LogSummary) {
		a.Outcome, a.Transactions = leftOut, nil
	} else {
		s.progress.doing = "copying " + partitionName(l.LogSummary)
		saved, err := s.target.Save(plan, s.progress.add)
		if err != nil {
			return err
		}
		a.Batches, a.Records, a.Bytes = saved.Batches, saved.Records, saved.Bytes
	}
	s.account.Partitions = append(s.account.Partitions, a)
	return nil
}

// leftToPeers reports whether a log that lacks records must be left out. The cluster would take
// it for whole, and might elect it over a replica that has them.
func (s *salvage) leftToPeers(l engine.LogSummary) bool {
	switch {
	case s.metadataPlan == rebuild || slices.Contains(s.lastCopies, partitionName(l)):
		return false
	case s.metadataPlan == rejoin:
		return true
	}
	latest := s.home.metadata.Latest
	if t := latest.Image.TopicByID(l.ID.Topic); t != nil && int(l.ID.Partition) < len(t.Partitions) {
		return slices.ContainsFunc(t.Partitions[l.ID.Partition].Replicas, func(node int32) bool { return node != s.source.Identity.Node })
	}
	return len(latest.Members) > 1
}

// saveEmpty lists the partitions that only a lost checkpoint had, since one that was never written has no files.
func (s *salvage) saveEmpty() {
	if !s.source.Incomplete || s.metadataPlan != "" {
		return
	}
	for t := range s.home.metadata.Latest.Image.Topics() {
		for i, p := range t.Partitions {
			l := engine.LogSummary{ID: engine.LogID{Topic: t.ID, Partition: int32(i)}, Topic: t.Name}
			if home, _ := p.Home(s.source.Identity.Node); home.Dir == s.source.Identity.ID && !s.seen[l.ID] && !s.leftToPeers(l) {
				s.target.SaveEmpty(l.ID, t.Name)
				s.account.Partitions = append(s.account.Partitions, partitionAccount{
					Topic: t.Name, TopicID: t.ID.String(), Partition: int32(i), Outcome: inDoubt,
					Doubt: "its checkpoint is lost and it has no files, so it starts empty",
				})
			}
		}
	}
}

func (s *salvage) advise() {
	a := &s.account
	if names := a.with(leftOut); len(names) > 0 {
		notef(s.cmd, "left out, to be copied from another replica: %s. If none is whole, salvage again with --last-copy %s", abridged(names), names[0])
	}
	if len(a.with(partial))+len(a.with(inDoubt)) > 0 {
		notef(s.cmd, `consumers pass over lost offsets without notice; once the node runs, see "millrace txn hanging" and the groups' positions`)
	}
	switch s.metadataPlan {
	case rebuild:
		notef(s.cmd, "every topic now keeps its records for ever, uncompacted: set retention and cleanup.policy again. "+
			"Users, ACLs, quotas and other settings are as of entry %d, and may be gone or out of date; check them before clients can connect", s.home.metadata.Latest.At.Index)
	case rejoin:
		notef(s.cmd, "the new directory has no metadata log, so start the node with --join or --voters")
	}
	notef(s.cmd, "start the node with %s in the place of %s, and never again with the old one", display.Command("--data-dir", a.Into), a.Source)
}

func abridged(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
