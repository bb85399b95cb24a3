package serve

import (
	"slices"
	"strconv"
	"strings"

	"millrace/coordinator/settings"
	"millrace/tools/cli/display"
	"millrace/tools/cli/machine"
)

const (
	maxDefaultShards = 16
	maxShards        = 256
	// memoryPerShard leaves each room for a large request and for inflating, besides its share of --memory.
	memoryPerShard = 256 << 20

	minMemory        = 32 << 20
	minDefaultMemory = 64 << 20
	maxDefaultMemory = 4 << 30

	// minSpareProcs are the Go processors for the controller's loop, jobs, the collector and the HTTP port.
	minSpareProcs = 3
)

// size decides the shards, their CPUs and the memory.
func (p *plan) size(vs values, have machine.Resources) (err error) {
	// The other half is left to the kernel's network and disk work, and to jobs.
	p.node.Shards = max(1, min(have.UsableCPUs/2, int(have.Memory/memoryPerShard), maxDefaultShards))
	p.node.Memory = min(max(have.Memory/4, minDefaultMemory), maxDefaultMemory)
	if v, ok := vs.one("cpus"); ok {
		if p.node.CPUs, err = parseCPUs(v, have.CPUs); err != nil {
			return err
		}
		p.node.Shards = min(len(p.node.CPUs), maxShards)
	}
	if v, ok := vs.one("shards"); ok {
		shards, err := parseNumber(v, 1, maxShards)
		if err != nil {
			return err
		}
		p.node.Shards = int(shards)
	}
	if v, ok := vs.one("memory"); ok {
		p.node.Memory, err = parseMemory(v)
	}
	return err
}

// procs is the GOMAXPROCS that the node needs. A busy shard keeps its Go processor even while
// it sleeps, so jobs can use every CPU only if the shards' processors come on top.
func (p *plan) procs(cpus int) int { return p.node.Shards + max(cpus, minSpareProcs) }

func parseMemory(v value) (int64, error) {
	size, err := settings.ParseSize(v.text)
	if err != nil {
		return 0, v.errorf("%w", err)
	}
	if size < minMemory {
		return 0, v.errorf("%q is %s, and a node needs at least %s", v.text, display.Size(size), display.Size(minMemory))
	}
	return size, nil
}

// parseCPUs reads a list as taskset does, such as 0-3,8.
func parseCPUs(v value, allowed []int) ([]int, error) {
	var cpus []int
	for item := range strings.SplitSeq(v.text, ",") {
		first, last, ok := parseRange(item)
		if !ok {
			return nil, v.errorf("%q is not a list of CPUs, such as 0-3,8", v.text)
		}
		for cpu := first; cpu <= last; cpu++ {
			if !slices.Contains(allowed, cpu) {
				return nil, v.errorf("this process may not run on CPU %d, only on %s", cpu, formatCPUs(allowed))
			}
			if slices.Contains(cpus, cpu) {
				return nil, v.errorf("CPU %d is listed twice", cpu)
			}
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

func parseRange(text string) (first, last int, ok bool) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.Atoi(strings.TrimSpace(from))
	last, lastErr := strconv.Atoi(strings.TrimSpace(to))
	return first, last, firstErr == nil && lastErr == nil && first <= last
}

func formatCPUs(cpus []int) string {
	var items []string
	for len(cpus) > 0 {
		run := 1
		for run < len(cpus) && cpus[run] == cpus[0]+run {
			run++
		}
		item := strconv.Itoa(cpus[0])
		if run > 1 {
			item += "-" + strconv.Itoa(cpus[run-1])
		}
		items, cpus = append(items, item), cpus[run:]
	}
	return strings.Join(items, ",")
}
