package wire

import (
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const plenty = 1 << 20

// randomize gives every field of v a random value, tagged fields included.
func randomize(rng *rand.Rand, v reflect.Value) {
	switch {
	case v.Type() == reflect.TypeFor[kmsg.Tags]():
		if rng.IntN(4) == 0 {
			v.Addr().Interface().(*kmsg.Tags).Set(100+rng.Uint32N(200), []byte("tag"))
		}
	case v.CanInt():
		v.SetInt(int64(rng.Uint64()))
	case v.CanUint():
		v.SetUint(rng.Uint64())
	case v.CanFloat():
		v.SetFloat(rng.Float64())
	case v.Kind() == reflect.Bool:
		v.SetBool(rng.IntN(2) == 0)
	case v.Kind() == reflect.String:
		v.SetString(strings.Repeat("s", 1<<rng.IntN(9)-1))
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			randomize(rng, field)
		}
	case v.Kind() != reflect.Array && rng.IntN(5) == 0:
		v.SetZero()
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		randomize(rng, v.Elem())
	default:
		if n := rng.IntN(4); v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		for i := range v.Len() {
			randomize(rng, v.Index(i))
		}
	}
}

func randomRequest(rng *rand.Rand, key kmsg.Key, version int16) kmsg.Request {
	req := key.Request()
	randomize(rng, reflect.ValueOf(req).Elem())
	req.SetVersion(version)
	return req
}

// forVersions runs check many times for each version, with a seeded source.
func forVersions(key kmsg.Key, oldest, newest int16, rounds int, check func(h Header, rng *rand.Rand)) {
	for version := oldest; version <= newest; version++ {
		rng := rand.New(rand.NewPCG(uint64(key), uint64(version)))
		for range rounds {
			check(Header{Key: key, Version: version, CorrelationID: rng.Int32()}, rng)
		}
	}
}

func forEveryRequest(rounds int, check func(h Header, req kmsg.Request)) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if known(key) {
			forVersions(key, 0, key.Request().MaxVersion(), rounds, func(h Header, rng *rand.Rand) {
				check(h, randomRequest(rng, key, h.Version))
			})
		}
	}
}

// frame encodes req under a header, without the size prefix.
func frame(h Header, req kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("client")).AppendRequest(nil, req, h.CorrelationID)[4:]
}

// randomTopics returns n topics, with runs of equal ones.
func randomTopics(rng *rand.Rand, version int16, n int) []Topic {
	topics := make([]Topic, n)
	for i := range topics {
		if choice := rng.IntN(3); version >= firstTopicIDVersion {
			topics[i].ID[15] = byte(choice)
		} else {
			topics[i].Name = []byte(strings.Repeat("t", choice*100))
		}
	}
	return topics
}

func topicOf(name string, id [16]byte, version int16) Topic {
	if version >= firstTopicIDVersion {
		return Topic{ID: id}
	}
	return Topic{Name: []byte(name)}
}

func wantCutsRefused(t *testing.T, h Header, body []byte, decode func([]byte) error) {
	t.Helper()
	for n := 0; n < len(body); n += 1 + (len(body)-n)/16 {
		if decode(body[:n]) == nil {
			t.Fatalf("%s %d is accepted with %d of %d bytes", h.Key.Name(), h.Version, n, len(body))
		}
	}
}

func allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func rackOf(e Endpoint) *string {
	if e.Rack == "" {
		return nil
	}
	return &e.Rack
}
