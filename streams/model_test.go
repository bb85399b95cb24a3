package streams_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"millrace/streams"
	"millrace/streams/streamstest"
)

// A modelled stream is a real one, beside the records that plain slices say it will carry. No step in it
// depends on the order of records, which repartitioning does not keep.
type modelled struct {
	stream  textStream
	records [][2]string
}

type graphMaker struct {
	*rand.Rand
	app     *streams.App
	streams []modelled
	checks  []func(*testing.T)
	table   streams.Table[string, string]
	rows    map[string]string
}

func (g *graphMaker) pick() modelled { return g.streams[g.IntN(len(g.streams))] }

// derive adds out, whose records are f of each of in's.
func (g *graphMaker) derive(in modelled, out textStream, f func(k, v string) [][2]string) {
	m := modelled{stream: out}
	for _, r := range in.records {
		m.records = append(m.records, f(r[0], r[1])...)
	}
	g.streams = append(g.streams, m)
}

func (g *graphMaker) addStep(name string) {
	type pairs = [][2]string
	in, text, salt := g.pick(), streams.String(), g.IntN(100)
	mix := func(k, v string) int { return int(k[0])*7 + int(v[len(v)-1])*3 + salt }
	switch g.IntN(7) {
	case 0:
		f := func(k, v string) string { return strconv.Itoa(mix(k, v)) }
		out := streams.Map(in.stream, text, func(k, v string) (string, error) { return f(k, v), nil })
		g.derive(in, out, func(k, v string) pairs { return pairs{{k, f(k, v)}} })
	case 1:
		out := streams.FlatMap(in.stream, text, func(k, v string) ([]string, error) { return slices.Repeat([]string{v}, mix(k, v)%3), nil })
		g.derive(in, out, func(k, v string) pairs { return slices.Repeat(pairs{{k, v}}, mix(k, v)%3) })
	case 2:
		out := streams.Rekey(in.stream, text, func(k, v string) (string, error) { return strconv.Itoa(mix(k, v) % 8), nil })
		g.derive(in, out, func(k, v string) pairs { return pairs{{strconv.Itoa(mix(k, v) % 8), v}} })
	case 3:
		odd, even := in.stream.Branch(func(k, v string) bool { return mix(k, v)%2 == 1 })
		g.derive(in, odd, func(k, v string) pairs { return slices.Repeat(pairs{{k, v}}, mix(k, v)%2) })
		g.derive(in, even, func(k, v string) pairs { return slices.Repeat(pairs{{k, v}}, 1-mix(k, v)%2) })
	case 4:
		other := g.pick()
		g.streams = append(g.streams, modelled{in.stream.Merge(other.stream), slices.Concat(in.records, other.records)})
	case 5:
		g.derive(in, lookedUp(in.stream, g.table, name), func(k, v string) pairs {
			if row, ok := g.rows[k]; ok {
				return pairs{{k, v + "+" + row}}
			}
			return pairs{{k, v + "+none"}}
		})
	case 6:
		g.addCount(in, name)
	}
}

func (g *graphMaker) addCount(in modelled, name string) {
	table, counts := in.stream.Count(name), map[string]int64{}
	out := streams.Map(table.Updates(), streams.String(), func(_ string, n int64) (string, error) { return fmt.Sprint(n), nil })
	g.derive(in, out, func(k, _ string) [][2]string {
		counts[k]++
		return [][2]string{{k, fmt.Sprint(counts[k])}}
	})
	g.checks = append(g.checks, func(t *testing.T) {
		for k := range 8 {
			wantEntry(t, table, strconv.Itoa(k), counts[strconv.Itoa(k)])
		}
	})
}

// addSource returns the records to send. A topic with a partition count of its own must be rekeyed.
func (g *graphMaker) addSource(topic string, rekey bool) (input []string) {
	m := modelled{stream: textFrom(g.app, topic)}
	if rekey {
		m.stream = streams.Rekey(m.stream, streams.String(), func(k, _ string) (string, error) { return k, nil })
	}
	for range 20 {
		k, v := strconv.Itoa(g.IntN(8)), strconv.Itoa(g.IntN(100))
		m.records = append(m.records, [2]string{k, v})
		input = append(input, topic+" "+k+"="+v)
	}
	g.streams = append(g.streams, m)
	return input
}

func TestRandomGraphsMatchAPlainModel(t *testing.T) {
	for seed := range uint64(200) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := &graphMaker{Rand: rand.New(rand.NewPCG(seed, 0)), rows: map[string]string{"1": "7", "2": "8", "5": "9"}}
			var input []string
			n := 1 + g.Int32N(5)
			r := newRig(t, "", func(a *streams.App) {
				g.app, g.table = a, textTable(a, "t")
				input = slices.Concat(g.addSource("a", false), g.addSource("b", false), g.addSource("c", true))
				for i := range 14 {
					g.addStep(fmt.Sprint("step", i))
				}
				for i, m := range g.streams {
					m.stream.To(fmt.Sprint("out", i))
				}
			}, streamstest.Partitions("a", n), streamstest.Partitions("b", n), streamstest.Partitions("t", n),
				streamstest.Partitions("c", 1+g.Int32N(7)))

			r.inTurn("t 1=7", "t 2=8", "t 5=9")
			g.Shuffle(len(input), func(i, j int) { input[i], input[j] = input[j], input[i] })
			for batch := range slices.Chunk(input, 1+g.IntN(30)) {
				r.together(batch...)
				if g.IntN(8) == 0 {
					r.Restart()
				}
			}
			g.check(t, r)
		})
	}
}

func (g *graphMaker) check(t *testing.T, r rig) {
	for i, m := range g.streams {
		var want []string
		for _, record := range m.records {
			want = append(want, record[0]+"="+record[1])
		}
		got := r.texts(fmt.Sprint("out", i))
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("stream %d got %q, want %q", i, got, want)
		}
	}
	for _, check := range g.checks {
		check(t)
	}
	if got := r.app.Stats().Processed; got != 63 {
		t.Errorf("processed %d of 63", got)
	}
}
