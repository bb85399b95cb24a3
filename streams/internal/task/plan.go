package task

import (
	"fmt"
	"slices"
	"strings"
)

// A Plan is an application's topology, cut into stages at its repartition topics. It never changes.
type Plan struct {
	Stages []*Stage
	// Sinks are the user's topics that the application writes, sorted, with DeadLetters among them.
	Sinks []string
	// DeadLetters is the topic for bad records. If it is empty, a bad record stops its task.
	DeadLetters string
	// Report turns a bad record into the error that stops its task.
	Report func(BadRecord) error
}

// A Stage is the steps that run together. One Task runs them for one partition of every input.
type Stage struct {
	// Inputs are in the order that breaks ties in event time. A topic is an input of one stage only.
	// If the stage has stores, its inputs must have the same number of partitions. Otherwise they may
	// differ, and a task reads those that have its partition.
	Inputs []Input
	Stores []Store
	// Open builds the steps for a task, and returns the sources that read each input.
	Open func(*Task) [][]Source
}

// An Input is a topic that a stage reads.
type Input struct {
	Topic string
	// Internal marks a repartition topic, which the application creates and trims.
	Internal bool
	// Origins are the user's topics from which the records of a repartition topic derive.
	Origins []string
}

// A Store is the state of a step. Its changelog has a partition for each task of the stage.
type Store struct {
	Name      string // Unique in the plan, and made of the characters of a topic name.
	Changelog string
}

// Sources returns the user's topics that the application reads, sorted.
func (p *Plan) Sources() []string {
	var topics []string
	for _, s := range p.Stages {
		for _, in := range s.Inputs {
			if !in.Internal {
				topics = append(topics, in.Topic)
			}
		}
	}
	slices.Sort(topics)
	return topics
}

// Tasks returns the stage's number of tasks, given the partition counts of the plan's Sources. That is
// also the partition count of its repartition topics and changelogs. It fails if topics that share
// state are not partitioned alike.
func (s *Stage) Tasks(partitions map[string]int32) (int32, error) {
	var own, inherited int32
	for _, in := range s.Inputs {
		for _, origin := range in.Origins {
			inherited = max(inherited, partitions[origin])
		}
		if in.Internal {
			continue
		}
		if own != 0 && own != partitions[in.Topic] && len(s.Stores) > 0 {
			return 0, s.mismatch(partitions)
		}
		own = max(own, partitions[in.Topic])
	}
	if own == 0 {
		return inherited, nil
	}
	return own, nil
}

func (s *Stage) mismatch(partitions map[string]int32) error {
	var counts []string
	for _, in := range s.Inputs {
		if !in.Internal {
			counts = append(counts, fmt.Sprintf("%s has %d", in.Topic, partitions[in.Topic]))
		}
	}
	return fmt.Errorf("topics that are joined or aggregated together need the same number of partitions, but %s: "+
		"recreate them alike, or pass the stream that differs through Rekey, which repartitions it", strings.Join(counts, " and "))
}
