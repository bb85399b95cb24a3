package differential

import (
	"flag"
	"fmt"
	"reflect"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var historyLength = flag.Int("history", 5, "how many earlier requests a failure prints")

// An event is a request, or a conversation, whose outcomes were compared.
type event struct {
	req    kmsg.Request
	traits []trait
	rights rights // Of the user who sent it, if that was in a round.
	kafka  tree
}

func (e event) String() string {
	if len(e.traits) > 0 {
		return fmt.Sprintf("%s, with %q", describeRequest(e.req), e.traits)
	}
	return describeRequest(e.req)
}

// A mismatch is how a sequence fails.
type mismatch struct {
	history     []event // The last is the one that failed.
	differences []difference
}

func (m *mismatch) Error() string {
	var out strings.Builder
	last := len(m.history) - 1
	fmt.Fprintf(&out, "request %d is answered differently\n  %.3000s\n", last+1, m.history[last])
	for _, d := range m.differences[:min(len(m.differences), 12)] {
		fmt.Fprintf(&out, "    %s\n", d)
	}
	for i := max(0, last-*historyLength); i < last; i++ {
		fmt.Fprintf(&out, "  earlier, %d: %.700s\n    Kafka: %.700s\n", i+1, m.history[i], m.history[i].kafka)
	}
	return out.String()
}

// describeRequest keeps a request's order, and tells null from empty.
func describeRequest(req kmsg.Request) string {
	return fmt.Sprintf("%s v%d %s", kmsg.NameForKey(req.Key()), req.GetVersion(), describeValue(reflect.ValueOf(req)))
}

func describeValue(v reflect.Value) string {
	var words []string
	switch v = reflect.Indirect(v); {
	case v.Kind() == reflect.Struct:
		for f, value := range v.Fields() {
			if f.Name != "Version" && !value.IsZero() {
				words = append(words, f.Name+":"+describeValue(value))
			}
		}
		return "{" + strings.Join(words, " ") + "}"
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		for i := range v.Len() {
			words = append(words, describeValue(v.Index(i)))
		}
		return "[" + strings.Join(words, " ") + "]"
	case (v.Kind() == reflect.Slice || v.Kind() == reflect.String) && v.Len() > 60:
		return fmt.Sprintf("(%d bytes)", v.Len())
	}
	return grow("", v).text
}
