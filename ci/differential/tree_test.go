package differential

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A tree is a message, or a part of one, in the form that is compared and printed.
type tree struct {
	name  string // ".Field", or "[key]" in a list
	text  string // Of a leaf.
	parts []tree
}

const absent = "absent"

var (
	// keyFields identify an element of a list in which order means nothing.
	keyFields = []string{
		"ResourceType", "ResourceName", "Type", "Topic", "Group", "Name", "Key", "MemberID", "Partition", "ApiKey", "NodeID", "TransactionalID", "ProducerID", "FirstOffset",
		"ResourcePatternType", "Principal", "Operation", "PermissionType", "User", "Mechanism",
	}
	// orderedLists are the others.
	orderedLists = []string{"ConfigSynonyms", "Replicas", "ErrorRecords", "RecordBatches", "Records", "Headers"}

	started = time.Now()
)

// grow makes the tree of v, which the field called name holds.
func grow(name string, v reflect.Value) tree {
	if v = reflect.Indirect(v); !v.IsValid() {
		return tree{text: "null"}
	}
	switch value := v.Interface().(type) {
	case []byte:
		return growBytes(name, value)
	case topicID:
		return tree{text: cmp.Or(strings.Trim(string(value[:]), "\x00"), "zero")}
	case string:
		if name == "Documentation" {
			return tree{text: "some text"}
		}
		return tree{text: fmt.Sprintf("%q", value)}
	case int16:
		if strings.HasSuffix(name, "ErrorCode") {
			return tree{text: errorName(value)}
		}
	case int64:
		if (name == "LogAppendTime" || strings.HasSuffix(name, "Timestamp")) && started.UnixMilli() <= value && value <= time.Now().UnixMilli() {
			return tree{text: "now"}
		}
	}
	switch v.Kind() {
	case reflect.Struct:
		return growStruct(v)
	case reflect.Slice:
		return growList(name, v)
	}
	return tree{text: fmt.Sprint(v.Interface())}
}

func errorName(code int16) string {
	switch err := kerr.TypedErrorForCode(code); {
	case err == nil:
		return "NONE"
	case err.Code == code:
		return err.Message
	}
	return fmt.Sprint(code)
}

func growStruct(v reflect.Value) (t tree) {
	if tags, ok := v.Interface().(kmsg.Tags); ok {
		tags.Each(func(tag uint32, value []byte) { t.text += fmt.Sprintf("%d=%x ", tag, value) })
		return t
	}
	for f, value := range v.Fields() {
		if f.Name != "ErrorMessage" && f.Name != "Version" {
			t.add("."+f.Name, grow(f.Name, value))
		}
	}
	return t
}

func growBytes(name string, b []byte) tree {
	var assignment kmsg.ConsumerMemberAssignment
	switch {
	case b == nil:
		return tree{text: "null"}
	case name == "RecordBatches":
		return grow(name, reflect.ValueOf(decodeBatches(b)))
	case name == "MemberAssignment" && assignment.ReadFrom(b) == nil && len(assignment.AppendTo(nil)) == len(b):
		t := grow(name, reflect.ValueOf(assignment))
		t.add(".Version", tree{text: fmt.Sprint(assignment.Version)})
		return t
	}
	return tree{text: fmt.Sprintf("%q", b)}
}

func growList(name string, v reflect.Value) (t tree) {
	if v.IsNil() && name == "AbortedTransactions" {
		return tree{text: "null"}
	}
	for i := range v.Len() {
		t.add(fmt.Sprintf("[%d]", i), grow(name, v.Index(i)))
	}
	switch v.Interface().(type) {
	case []kmsg.CreateACLsResponseResult, []kmsg.DeleteACLsResponseResult: // Only its place says what each answers.
		return t
	}
	if slices.Contains(orderedLists, name) {
		return t
	}
	return byKey(joinTopics(t.parts))
}

// byKey sorts elements and names each by its key. A repeated key gains a prime.
func byKey(elements []tree) (t tree) {
	for i := range elements {
		elements[i].name = elements[i].key()
	}
	slices.SortFunc(elements, func(a, b tree) int {
		if a.name != b.name {
			return strings.Compare(a.name, b.name)
		}
		return strings.Compare(a.String(), b.String())
	})
	seen := map[string]int{}
	for _, e := range elements {
		t.add("["+e.name+strings.Repeat("'", seen[e.name])+"]", e)
		seen[e.name]++
	}
	return t
}

// joinTopics gathers the answers for one topic's partitions, which may come in several runs.
func joinTopics(elements []tree) (joined []tree) {
	for _, e := range elements {
		at := slices.IndexFunc(e.parts, func(p tree) bool { return p.name == ".Partitions" })
		_, failable := e.part(".ErrorCode")
		first := -1
		if at >= 0 && !failable {
			first = slices.IndexFunc(joined, func(other tree) bool { return other.key() == e.key() })
		}
		if first < 0 {
			joined = append(joined, e)
			continue
		}
		partitions := &joined[first].parts[at]
		partitions.parts = byKey(append(partitions.parts, e.parts[at].parts...)).parts
	}
	return joined
}

func (t *tree) add(name string, part tree) {
	part.name = name
	t.parts = append(t.parts, part)
}

func (t tree) part(name string) (tree, bool) {
	if i := slices.IndexFunc(t.parts, func(p tree) bool { return p.name == name }); i >= 0 {
		return t.parts[i], true
	}
	return tree{}, false
}

func (t tree) key() string {
	var words []string
	for _, name := range keyFields {
		if p, ok := t.part("." + name); ok && p.text != `""` && p.text != "null" {
			words = append(words, strings.Trim(p.text, `"`))
		}
	}
	if entity, ok := t.part(".Entity"); ok {
		return entity.String()
	}
	id, _ := t.part(".TopicID")
	return cmp.Or(strings.Join(words, " "), id.text, t.text)
}

// hide drops the elements of lists whose key is hidden.
func (t *tree) hide(hidden func(key string) bool) {
	t.parts = slices.DeleteFunc(t.parts, func(p tree) bool { return p.name[0] == '[' && hidden(p.name) })
	for i := range t.parts {
		t.parts[i].hide(hidden)
	}
}

func (t tree) String() string {
	if t.text != "" {
		return t.text
	}
	var words []string
	for _, p := range t.parts {
		if text := p.String(); p.name[0] == '[' {
			words = append(words, text)
		} else if text != "{}" {
			words = append(words, p.name[1:]+":"+text)
		}
	}
	return "{" + strings.Join(words, " ") + "}"
}
