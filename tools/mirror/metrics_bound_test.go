package mirror

import (
	"strconv"
	"testing"
)

func TestTopicsPastTheBoundShareOneSeries(t *testing.T) {
	var m mirror
	var topics []*topic
	m.topics.Store(&topics)
	add := func() map[string]*figures {
		added := &topic{Pair: Pair{Target: strconv.Itoa(len(topics))}}
		added.records.Store(1)
		topics = append(topics, added)
		return collector{&m}.figures()
	}
	for range maxTopicSeries - 1 {
		add()
	}
	if all := add(); len(all) != maxTopicSeries || all["(other)"] != nil {
		t.Errorf("at the bound there are %d series, and the others have %v", len(all), all["(other)"])
	}
	add()
	if all := add(); len(all) != maxTopicSeries+1 || all["(other)"].records != 2 {
		t.Errorf("past it there are %d series, and the others have %v", len(all), all["(other)"])
	}
}
