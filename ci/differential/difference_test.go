package differential

import (
	"cmp"
	"fmt"
	"strings"
)

// A difference is one field in which the answers disagree.
type difference struct {
	field, kafka, millrace string
	beside                 string // The nearest error code around the field, on which they agree.
}

func (d difference) String() string {
	return fmt.Sprintf("%s\n      Kafka:    %.600s\n      Millrace: %.600s", d.field, d.kafka, d.millrace)
}

// differences compares two trees, which are at d's place. Where the error codes
// differ, the fields beside them are not reported too.
func (d difference) differences(kafka, millrace tree) (found []difference) {
	if kafka.text != millrace.text {
		return []difference{{cmp.Or(strings.TrimPrefix(d.field, "."), "answer"), kafka.String(), millrace.String(), d.beside}}
	}
	code, _ := kafka.part(".ErrorCode")
	if other, _ := millrace.part(".ErrorCode"); code.text != other.text {
		return d.into(".ErrorCode").differences(code, other)
	}
	d.beside = cmp.Or(code.text, d.beside)
	for _, k := range kafka.parts {
		m, ok := millrace.part(k.name)
		if !ok {
			m.text = absent
		}
		found = append(found, d.into(k.name).differences(k, m)...)
	}
	for _, m := range millrace.parts {
		if _, ok := kafka.part(m.name); !ok {
			found = append(found, d.into(m.name).differences(tree{text: absent}, m)...)
		}
	}
	return found
}

func (d difference) into(part string) difference {
	d.field += part
	return d
}
