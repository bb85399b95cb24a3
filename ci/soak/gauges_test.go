package soak

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"millrace/ci/node"
)

const mebibyte = 1 << 20

// A chart is every series of a run.
type chart struct {
	t      *testing.T
	series []*series
}

func (c *chart) add(name string, slack, sample float64) {
	i := slices.IndexFunc(c.series, func(s *series) bool { return s.name == name })
	if i < 0 {
		i, c.series = len(c.series), append(c.series, &series{name: name, slack: slack})
	}
	c.series[i].samples = append(c.series[i].samples, sample)
}

// addProcess leaves out the pages of mapped files, which are the kernel's to drop.
func (c *chart) addProcess(name string, pid int) {
	status, statusErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	descriptors, listErr := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	node.Check(c.t, errors.Join(statusErr, listErr))
	c.add(name+": resident MiB", 16, c.figure(string(status), "RssAnon:")/1024)
	c.add(name+": descriptors", 12, float64(len(descriptors)))
}

// addInsides collects the garbage first, so that the heap shows far smaller leaks than the resident size can.
func (c *chart) addInsides(name string, s *scraper, m *node.Member) {
	s.mustGet(m, "/debug/pprof/heap?gc=1") // What waits in a sync.Pool outlives one collection.
	// This figure is taken before the profile is built, whose garbage grows with the stacks sampled.
	profile := s.mustGet(m, "/debug/pprof/heap?gc=1&debug=1")
	c.add(name+": live heap MiB", 2, c.figure(profile, "# HeapAlloc = ")/mebibyte)
	c.add(name+": goroutines", 8, c.figure(s.mustGet(m, "/metrics"), "go_goroutines "))
}

// addDisk asks the filesystem, which also counts files that are deleted but open.
func (c *chart) addDisk(name, dir string, slackMiB, slackFiles float64) {
	var fs unix.Statfs_t
	node.Check(c.t, unix.Statfs(dir, &fs))
	c.add(name+": disk MiB", slackMiB, float64(fs.Blocks-fs.Bfree)*float64(fs.Bsize)/mebibyte)
	c.add(name+": files", slackFiles, float64(fs.Files-fs.Ffree))
}

func (c *chart) addChecker() {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	c.add("the checker: live heap MiB", 32, float64(stats.HeapAlloc)/mebibyte)
}

// figure is the number that follows a label at the start of a line.
func (c *chart) figure(text, label string) float64 {
	_, rest, found := strings.Cut(text, "\n"+label)
	if !found {
		c.t.Fatalf("there is no %q in:\n%.2000s", label, text)
	}
	figure, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	node.Check(c.t, err)
	return figure
}

// latest is the last sample of each series.
func (c *chart) latest() string {
	var figures []string
	for _, s := range c.series {
		figures = append(figures, fmt.Sprintf("%s %.1f", s.name, s.samples[len(s.samples)-1]))
	}
	return strings.Join(figures, ", ")
}

// judge fails the test for each series that grows, and returns a table.
func (c *chart) judge() string {
	table := fmt.Sprintf("%-30s %8s %8s %8s %8s\n", "median of each third", "first", "second", "last", "may rise")
	for _, s := range c.series {
		if err := s.judge(); err != nil {
			c.t.Error(err)
		}
		first, second, last := s.thirds()
		table += fmt.Sprintf("%-30s %8.1f %8.1f %8.1f %8.1f\n", s.name, first, second, last, s.slack)
	}
	return table
}
