package sim_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"millrace/netio/simio"
)

func TestPowerCutAtEveryStepLosesNothing(t *testing.T) {
	sweep(t, 1, func(t *testing.T, d *busyDay, step int) {
		d.Broker().PowerCutAtStep(step)
		want(t, "the power was cut", d.UntilCrash(d.live), true)
		d.checkAfterCrash()
	})
}

// Recovery starts from files that are partly in the page cache alone, and what it
// then serves must survive a cut.
func TestKillAtAnyStepLosesNothing(t *testing.T) {
	sweep(t, 5, func(t *testing.T, d *busyDay, step int) {
		d.Broker().KillAtStep(step)
		want(t, "the broker was killed", d.UntilCrash(d.live), true)
		d.Broker().Start()
		d.Verify()
		d.Broker().PowerCut()
		d.checkAfterCrash()
	})
}

func TestPowerCutDuringRecoveryLosesNothing(t *testing.T) {
	sweep(t, 5, func(t *testing.T, d *busyDay, step int) {
		b := d.Broker()
		if b.PowerCutAtStep(step); step%2 == 0 {
			b.KillAtStep(step)
		}
		want(t, "the broker crashed", d.UntilCrash(d.live), true)
		for within := 20; ; within *= 2 {
			b.PowerCutAtStep(b.Steps() + 1 + d.Rand().IntN(within))
			if !d.UntilCrash(b.Start) {
				want(t, "the first recovery ran to its end", within == 20, false)
				break
			}
		}
		b.PowerCutAtStep(0)
		b.PowerCut()
		d.checkAfterCrash()
	})
}

func TestEIOAtAnyStepLosesNothing(t *testing.T) {
	sweep(t, 5, func(t *testing.T, d *busyDay, step int) {
		b := d.Broker()
		eio := b.Inject(simio.Fault{Ops: simio.Changes, Skip: step - 1, Times: 1, Err: syscall.EIO})
		want(t, "the disk failed", d.Until(func() bool { return eio.Hits() > 0 }, d.live), true)
		if d.producer != nil {
			d.sendToAll()
		}
		d.RunFor(150 * time.Millisecond)

		b.BeginStop()
		_ = b.AwaitExit() // It may have an error to report, but it must not hang.
		if d.Rand().IntN(3) == 0 {
			b.PowerCut()
		}
		d.checkAfterCrash()
	})
}

// Another program takes every free byte, and later gives them back.
func TestFullDiskAtAnyStepPassesByItself(t *testing.T) {
	sweep(t, 5, func(t *testing.T, d *busyDay, step int) {
		b := d.Broker()
		want(t, "the step was reached", d.Until(func() bool { return b.Steps() >= step }, d.live), true)
		serving := b.Ready() == nil
		b.LeaveFree(0)
		if d.producer != nil {
			d.sendToAll()
		}
		d.RunFor(150 * time.Millisecond)

		b.SetCapacity(1 << 30)
		if serving {
			d.carryOn()
			d.Verify()
		}
		b.PowerCut()
		d.checkAfterCrash()
	})
}

// Each kind of sync must be missed on its own, and as the loss that it is.
func TestPowerCutCheckFailsOnADiskThatIgnoresSyncs(t *testing.T) {
	const seed = 1
	steps := rehearse(t, seed)
	for ignored, symptom := range map[string]string{
		"/":            "",
		"/journals/":   "lost the acknowledged record",
		".log":         "KAFKA_STORAGE_ERROR", // The broker itself finds its segments short.
		"/logs/":       "KAFKA_STORAGE_ERROR",
		"/checkpoints": "",
	} {
		noticed := false
		for step := steps / 4; step < steps && !noticed; step += 3 {
			t.Run(fmt.Sprint(strings.Trim(ignored, "/"), " step=", step), func(t *testing.T) {
				d := newBusyDay(t, seed)
				d.afterRound = func(_, _ string) { d.Broker().IgnoreSyncsOf(ignored) }
				d.Broker().PowerCutAtStep(step)
				want(t, "the power was cut", d.UntilCrash(d.live), true)
				d.Broker().IgnoreSyncs(false)
				failure := d.Catch(d.checkAfterCrash)
				if noticed = failure != "" && strings.Contains(failure, symptom); noticed {
					t.Log("the check said:", failure)
				}
			})
		}
		want(t, "the check noticed the missing syncs of "+ignored, noticed, true)
	}
}
