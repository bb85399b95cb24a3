package suite

import (
	"os"
	"time"

	"millrace/bench/machine"
	"millrace/bench/results"
)

// compilerThreads is in the names of the JVM's, which the kernel cuts short.
const compilerThreads = "CompilerThre"

// A window holds the counters from the start of a measurement.
type window struct {
	broker, driver machine.Process
	disk           *machine.Disk
	err            error

	opened                           time.Time
	brokerCPU, driverCPU, machineCPU time.Duration
	compilerCPU                      time.Duration
	diskRead                         int64
}

func (t *trial) openWindow() window {
	broker, driver := t.broker.Process(), machine.Process(os.Getpid())
	return window{
		broker: broker, driver: driver, disk: t.disk, err: broker.ResetPeak(), diskRead: t.disk.Traffic().Read,
		compilerCPU: broker.ThreadCPU(compilerThreads),
		opened:      time.Now(), brokerCPU: broker.CPU(), driverCPU: driver.CPU(), machineCPU: machine.BusyTime(),
	}
}

// close notes what was used since the window opened, if it did.
func (w *window) close(m results.Metrics) {
	if w.opened.IsZero() {
		return
	}
	m[results.BrokerCores] = w.brokerCores()
	m[results.DriverCores] = w.rate((w.driver.CPU() - w.driverCPU).Seconds())
	m[results.MachineCores] = w.rate((machine.BusyTime() - w.machineCPU).Seconds())
	if compiled := w.broker.ThreadCPU(compilerThreads); compiled > 0 {
		m[results.CompilerCores] = w.rate((compiled - w.compilerCPU).Seconds())
	}
	m[results.PeakRSS] = float64(w.broker.PeakResident())
}

func (w *window) brokerCores() float64 { return w.rate((w.broker.CPU() - w.brokerCPU).Seconds()) }

// noteReads notes the rate at which readers got so many bytes, and the device's.
func (w *window) noteReads(m results.Metrics, bytes int64) {
	m[results.ReadBytesPerSecond] = w.rate(float64(bytes))
	if w.disk.Device() != "" {
		m[results.DiskReadBytesPerSecond] = w.rate(float64(w.disk.Traffic().Read - w.diskRead))
	}
}

// rate is an amount for each second since the window opened.
func (w *window) rate(amount float64) float64 { return amount / time.Since(w.opened).Seconds() }
