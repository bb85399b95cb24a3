package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"millrace/coordinator/access"
	"millrace/tools/cli/rate"
)

// quotaWords are the kinds of quota as flags, arguments and columns name them.
var quotaWords = [access.QuotaKinds]string{"produce", "fetch", "request-time", "partition-rate", "connection-rate"}

var quotaUsages = [access.QuotaKinds]string{
	"`RATE` of bytes written to each node, such as 10MB/s",
	"`RATE` of bytes read from each node, such as 20MiB",
	"`SHARE` of one thread of each node, such as 50%",
	"`RATE` of partitions created or deleted, such as 5/s or 30/min",
	"`RATE` of new connections to each node, such as 20/s",
}

// rates holds quotas by kind. In a change, zero removes one.
type rates map[access.QuotaKind]float64

// declare adds a flag for each kind, which enters r when it is given.
func (r rates) declare(cmd *cobra.Command) {
	for i, word := range quotaWords {
		cmd.Flags().Func(word, quotaUsages[i]+", or none", func(text string) (err error) {
			r[access.QuotaKind(i)], err = rate.Parse(access.QuotaKind(i), text)
			return err
		})
	}
}

func (r rates) kinds() []access.QuotaKind { return slices.Sorted(maps.Keys(r)) }

// byKey is r for JSON, under Kafka's keys. A removal is null.
func (r rates) byKey() map[string]*float64 {
	keyed := map[string]*float64{}
	for kind, value := range r {
		if keyed[kind.String()] = nil; value > 0 {
			keyed[kind.String()] = &value
		}
	}
	return keyed
}

func (r rates) text(kind access.QuotaKind, absent string) string {
	if r[kind] == 0 {
		return absent
	}
	return rate.Format(kind, r[kind])
}

// rows echoes a change.
func (r rates) rows() (rows table) {
	for _, kind := range r.kinds() {
		text := r.text(kind, rate.None)
		if r[kind] >= 1000 && (kind == access.ProduceBytes || kind == access.FetchBytes) {
			text += " (" + counted(int64(r[kind]), "byte") + " a second)"
		}
		rows = append(rows, []string{"  " + quotaWords[kind] + " = " + text})
	}
	return rows
}

func userEntity(name string) access.Entity {
	return access.Entity{User: access.Part{Scope: access.Named, Name: name}}
}

// quotas returns them all.
func (c *cluster) quotas(ctx context.Context) (map[access.Entity]rates, error) {
	described, err := c.admin.DescribeClientQuotas(ctx, false, nil)
	if err != nil {
		told, _ := errors.AsType[*kadm.ErrAndMessage](err)
		return nil, refused("the list of quotas", err, cmp.Or(told, new(kadm.ErrAndMessage)).ErrMessage)
	}
	quotas := map[access.Entity]rates{}
	for _, d := range described {
		values := rates{}
		for _, v := range d.Values {
			if kind, known := access.ParseQuotaKind(v.Key); known {
				values[kind] = v.Value
			}
		}
		quotas[entityOf(d.Entity)] = values
	}
	return quotas, nil
}

func entityOf(components kadm.ClientQuotaEntity) (e access.Entity) {
	for _, component := range components {
		if i := slices.Index(access.EntityTypes[:], component.Type); i < 0 {
			continue
		} else if component.Name == nil {
			*e.Parts()[i] = access.Part{Scope: access.Default}
		} else {
			*e.Parts()[i] = access.Part{Scope: access.Named, Name: *component.Name}
		}
	}
	return e.Canonical()
}

// alterQuotas leaves the kinds that the change lacks as they are.
func (c *cluster) alterQuotas(ctx context.Context, e access.Entity, change rates) error {
	if len(change) == 0 {
		return nil
	}
	var entry kadm.AlterClientQuotaEntry
	for i, part := range e.Parts() {
		switch part.Scope {
		case access.Default:
			entry.Entity = append(entry.Entity, kadm.ClientQuotaEntityComponent{Type: access.EntityTypes[i]})
		case access.Named:
			entry.Entity = append(entry.Entity, kadm.ClientQuotaEntityComponent{Type: access.EntityTypes[i], Name: &part.Name})
		}
	}
	for _, kind := range change.kinds() {
		entry.Ops = append(entry.Ops, kadm.AlterClientQuotaOp{Key: kind.String(), Value: change[kind], Remove: change[kind] == 0})
	}
	subject := "the quotas of " + e.String()
	altered, err := c.admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{entry})
	if err != nil || len(altered) != 1 {
		return refused(subject, cmp.Or(err, errLeftOut), "")
	}
	return refused(subject, altered[0].Err, altered[0].ErrMessage)
}

// removal is the change that removes every quota in r.
func (r rates) removal() rates {
	change := rates{}
	for kind := range r {
		change[kind] = 0
	}
	return change
}
