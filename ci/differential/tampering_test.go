package differential

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func tampering[R kmsg.Response](change func(R)) func(kmsg.Response) {
	return func(resp kmsg.Response) {
		if r, ok := resp.(R); ok {
			change(r)
		}
	}
}

// testTampering shows that a wrong answer fails a sequence, also in a field that is
// given an alias, sorted, decoded, or beside a known difference.
func (h *harness) testTampering(t *testing.T) {
	for _, c := range []struct {
		scenario, request, field string
		tamper                   func(kmsg.Response)
	}{
		{"records", "Fetch", "RecordBatches[", tampering(func(r *kmsg.FetchResponse) {
			for _, topic := range r.Topics {
				for _, p := range topic.Partitions {
					if n := len(p.RecordBatches); n > 0 {
						p.RecordBatches[n-1] ^= 1
					}
				}
			}
		})},
		{"records", "Produce", "Topics[", tampering(func(r *kmsg.ProduceResponse) { r.Topics = append(r.Topics, r.Topics...) })},
		{"cluster", "ApiVersions", "ApiKeys[19].MaxVersion", tampering(func(r *kmsg.ApiVersionsResponse) {
			for i := range r.ApiKeys {
				r.ApiKeys[i].MaxVersion += 20
			}
		})},
		{"transactions", "Fetch", "AbortedTransactions", tampering(func(r *kmsg.FetchResponse) {
			for _, topic := range r.Topics {
				for _, p := range topic.Partitions {
					for i := range p.AbortedTransactions {
						p.AbortedTransactions[i].ProducerID++
					}
				}
			}
		})},
		{"transactions", "InitProducerID", "ProducerEpoch", tampering(func(r *kmsg.InitProducerIDResponse) {
			if r.ProducerEpoch > 1 {
				r.ProducerEpoch--
			}
		})},
		{"classic", "JoinGroup", "Generation", tampering(func(r *kmsg.JoinGroupResponse) { r.Generation++ })},
		{"classic", "JoinGroup", "LeaderID", tampering(func(r *kmsg.JoinGroupResponse) {
			if r.ErrorCode == 0 {
				r.LeaderID = r.MemberID
			}
		})},
		{"consumer", "ConsumerGroupHeartbeat", "Assignment.Topics[", tampering(func(r *kmsg.ConsumerGroupHeartbeatResponse) {
			if r.Assignment != nil && len(r.Assignment.Topics) > 0 {
				r.Assignment.Topics[0].TopicID[0]++
			}
		})},
		{"denied-records", "Produce", "ErrorCode", tampering(func(r *kmsg.ProduceResponse) {
			eachField(reflect.ValueOf(r), func(name string, v reflect.Value) {
				if name == "ErrorCode" && v.Int() == int64(kerr.TopicAuthorizationFailed.Code) {
					v.SetInt(int64(kerr.UnknownTopicOrPartition.Code))
				}
			})
		})},
		{"acls", "DescribeACLs", ".Host", tampering(func(r *kmsg.DescribeACLsResponse) {
			for _, resource := range r.Resources {
				resource.ACLs[0].Host = firstHost
			}
		})},
	} {
		sc := scenarios[slices.IndexFunc(scenarios, func(sc scenario) bool { return sc.name == c.scenario })]
		err := h.play(t, sc, 1, c.tamper)
		if err == nil {
			t.Errorf("%s passed with a wrong %s in %s", c.scenario, c.field, c.request)
			continue
		}
		report, _, _ := strings.Cut(err.Error(), "earlier")
		for _, want := range []string{"seed 1", c.request + " v", c.field} {
			if !strings.Contains(report, want) {
				t.Errorf("the report lacks %q:\n%s", want, report)
			}
		}
	}
}
