package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Op is what an Edit does, numbered as in IncrementalAlterConfigs.
type Op int8

// The operations. Append and Subtract are for lists.
const (
	Set Op = iota
	Delete
	Append
	Subtract
)

// An Edit changes one stored setting.
type Edit struct {
	Name  string
	Op    Op
	Value *string
}

// ErrMalformed is wrapped by the error for edits that make no sense, whatever
// the settings' rules.
var ErrMalformed = errors.New("malformed change")

// Edit checks edits and returns what they make of stored, which it leaves alone.
func (c *Catalogue) Edit(stored Values, edits []Edit) (Values, error) {
	if err := checkShape(edits); err != nil {
		return nil, err
	}
	next := Values{}
	maps.Copy(next, stored)
	for _, e := range edits {
		if err := c.edit(next, e); err != nil {
			return nil, err
		}
	}
	return next, c.checkTogether(next)
}

func checkShape(edits []Edit) error {
	seen := map[string]bool{}
	for _, e := range edits {
		switch {
		case seen[e.Name]:
			return fmt.Errorf("%w: %.80q is given twice", ErrMalformed, e.Name)
		case e.Op < Set || e.Op > Subtract:
			return fmt.Errorf("%w: unknown operation %d on %.80q", ErrMalformed, e.Op, e.Name)
		case e.Value == nil && e.Op != Delete:
			return fmt.Errorf("%w: %.80q has a null value", ErrMalformed, e.Name)
		}
		seen[e.Name] = true
	}
	return nil
}

func (c *Catalogue) edit(values Values, e Edit) error {
	if e.Op == Delete {
		delete(values, e.Name)
		return nil
	}
	d, err := c.Find(e.Name)
	if err != nil {
		return err
	}
	value := *e.Value
	switch {
	case d.ReadOnly:
		return fmt.Errorf("%s cannot be changed while the broker runs; restart it with --set", d.Name)
	case e.Op != Set && d.Type != List:
		return fmt.Errorf("%s is not a list, so nothing can be appended or subtracted", d.Name)
	case e.Op != Set:
		old, ok := values[d.Name]
		if !ok {
			old = d.Default
		}
		value = editList(splitList(old), e.Op, splitList(value))
	}
	values[d.Name], err = d.check(value)
	return err
}

func editList(list []string, op Op, items []string) string {
	if op == Append {
		return strings.Join(append(list, items...), ",")
	}
	slices.Sort(items)
	return strings.Join(slices.DeleteFunc(list, func(item string) bool {
		_, found := slices.BinarySearch(items, item)
		return found
	}), ",")
}

// checkTogether holds the rule that spans two settings.
func (c *Catalogue) checkTogether(values Values) error {
	r := reader{Layers{Topic: values}, Topics}
	if c == Brokers {
		r.Layers = Layers{Broker: values}
	}
	if least, most := r.int64("min.compaction.lag.ms"), r.int64("max.compaction.lag.ms"); least > most {
		return fmt.Errorf("min.compaction.lag.ms (%d) is greater than max.compaction.lag.ms (%d)", least, most)
	}
	return nil
}
