package suite

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"millrace/bench/machine"
	"millrace/bench/peer"
	"millrace/bench/results"
)

const (
	// diskReserve stays free: a trial that reaches it fails.
	diskReserve = 2 << 30
	// driverMemory is for the load generator and the sockets.
	driverMemory = 2 << 30
)

// workingSpace is the room that one trial gets.
func (o *Options) workingSpace() int64 { return o.size(max(5*o.MemoryLimit, 10<<30)) + 2<<30 }

// diskNeeded is the most that the sessions have on disk at once, with the reserve.
func diskNeeded(o *Options, sessions []session) int64 {
	var kept int64
	for _, s := range sessions {
		if s.round == 1 {
			kept += o.size(s.keeps())
		}
	}
	return kept + o.workingSpace() + diskReserve
}

func checkRoom(o *Options, sessions []session, disk *machine.Disk) error {
	if disk.Filesystem() == "tmpfs" {
		return fmt.Errorf("%s is in memory: give --dir a directory on a disk", o.Dir)
	}
	free, err := disk.Free()
	if need := diskNeeded(o, sessions); err == nil && free < need {
		err = fmt.Errorf("the run needs %s free in %s, which has %s: give --dir another disk, or do less with --only or --scale",
			bytesText(need), o.Dir, bytesText(free))
	}
	if need, have := brokersAtOnce(sessions)*o.MemoryLimit+driverMemory, machine.AvailableMemory(); have < need {
		err = errors.Join(err, fmt.Errorf("the run needs %s of memory, and %s is available: lower --memory-limit", bytesText(need), bytesText(have)))
	}
	return err
}

// brokersAtOnce counts those that run, and those that wait frozen, at the fullest moment.
func brokersAtOnce(sessions []session) (most int64) {
	waiting := map[keptKey]bool{}
	for _, s := range sessions {
		waiting[s.key()] = true
		brokers := int64(len(waiting))
		if s.clustered() {
			brokers *= clusterSize
		} else if s.twoSites() || s.counts() {
			brokers *= 3 // MirrorMaker takes about as much as a broker, and Kafka Streams' JVMs as two.
		}
		most = max(most, brokers)
		if !s.again || !s.freezes() {
			delete(waiting, s.key())
		}
	}
	return most
}

func bytesText(n int64) string { return humanize.IBytes(uint64(n)) }

// guardDisk returns a context that ends when the disk's reserve is reached.
func guardDisk(ctx context.Context, disk *machine.Disk) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for machine.Sleep(ctx, 250*time.Millisecond) == nil {
			if free, err := disk.Free(); err == nil && free < diskReserve {
				cancel(fmt.Errorf("stopped with only %s free on the disk", bytesText(free)))
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// describe begins the result of one binary.
func describe(ctx context.Context, o *Options, binary, commit string, sessions []session, disk *machine.Disk) (*results.Run, error) {
	run := &results.Run{
		Part: o.Part, Date: time.Now().UTC().Truncate(time.Second), Commit: commit, Machine: machine.Describe(disk),
		MemoryLimit: o.MemoryLimit, MemoryBudget: o.memoryBudget(), Rounds: o.Rounds, Scale: o.Scale,
	}
	_, err := exec.LookPath(binary)
	if err != nil {
		return nil, fmt.Errorf(`%w ("make build" writes the binary)`, err)
	}
	if o.Part == results.StreamsPart && o.wants(results.MillraceStreams) {
		if _, err := exec.LookPath(o.Counter); err != nil {
			return nil, fmt.Errorf(`%w ("make bench-streams" writes it)`, err)
		}
	}
	if slices.ContainsFunc(sessions, session.kafka) && o.MemoryLimit < 2<<30 {
		return nil, errors.New("a memory limit under 2 GiB leaves Kafka's heap too little room")
	}
	if slices.ContainsFunc(sessions, session.needsJava) {
		if run.JVMFlags = peer.JVMFlags; o.Part == results.MirrorPart {
			run.JVMFlags = peer.MirrorMakerJVMFlags
		} else if o.Part == results.StreamsPart {
			run.JVMFlags = peer.KafkaStreamsJVMFlags
		}
		if run.KafkaVersion, run.JavaVersion, err = (peer.Kafka{ClassPath: o.ClassPath}).Versions(ctx); err != nil {
			return nil, err
		}
	}
	if o.NoMounts != nil && o.Part == results.LogPart && (o.wants(results.MillraceExt4) || o.wants(results.MillraceXFS)) {
		run.Notes = append(run.Notes, fmt.Sprintf("ext4 against XFS is left out, since mounting needs root (%v).", o.NoMounts))
	}
	if o.NoMounts != nil && o.Part == results.ClusterPart {
		run.Notes = append(run.Notes, fmt.Sprintf("The slow disk is left out, since mounting needs root (%v).", o.NoMounts))
	}
	cgroup, err := machine.NewCgroup(o.MemoryLimit)
	if err != nil {
		run.Notes = append(run.Notes, fmt.Sprintf("The brokers ran without a memory limit, since no cgroup could be made (%v). That takes root, and a memory controller that is not withheld, as it is in most containers.", err))
		return run, nil
	}
	run.Cgroup = cgroup.Version()
	return run, cgroup.Remove()
}
