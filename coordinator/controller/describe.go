package controller

import (
	"fmt"
	"log/slog"
	"strconv"
	"strings"

	"millrace/coordinator/access"
	"millrace/coordinator/settings"
)

// Describe says, for the audit log, what a change is about and what it asks for. The
// change need not be valid. The result is short, whatever the change's size, and never
// holds a secret.
func Describe(c Change) (subject string, details []slog.Attr) { return c.describe() }

// maxDescribed is the most items of a list that a description shows.
const maxDescribed = 32

// Subject spells what a change is about, as in "topic orders".
func Subject(kind, name string) string { return fmt.Sprintf("%s %.249s", kind, name) }

func clipped(key, text string) slog.Attr { return slog.String(key, fmt.Sprintf("%.1024s", text)) }

func action(verb string, details ...slog.Attr) []slog.Attr {
	return append([]slog.Attr{slog.String("action", verb)}, details...)
}

func listed[T any](key string, items []T, spell func(T) string) slog.Attr {
	var words []string
	for _, item := range items[:min(len(items), maxDescribed)] {
		words = append(words, spell(item))
	}
	if more := len(items) - len(words); more > 0 {
		words = append(words, fmt.Sprintf("and %d more", more))
	}
	return slog.String(key, strings.Join(words, ", "))
}

// describeEdits shows only the values of settings that exist. None of those is a secret,
// but one of Kafka's that is sent by mistake may be.
func describeEdits(catalogue *settings.Catalogue, edits []settings.Edit) slog.Attr {
	signs := map[settings.Op]string{settings.Set: "=", settings.Append: "+=", settings.Subtract: "-="}
	return listed("settings", edits, func(e settings.Edit) string {
		switch {
		case e.Op == settings.Delete:
			return Subject("delete", e.Name)
		case e.Value == nil || !catalogue.Has(e.Name):
			return fmt.Sprintf("%.249s", e.Name)
		}
		return fmt.Sprintf("%s%s%.1024s", e.Name, signs[e.Op], *e.Value)
	})
}

func (t CreateTopic) describe() (string, []slog.Attr) {
	partitions, factor := int(t.Partitions), int(t.ReplicationFactor)
	if len(t.Assignments) > 0 {
		partitions, factor = len(t.Assignments), len(t.Assignments[0].Replicas)
	}
	return Subject("topic", t.Name),
		action("create", slog.Int("partitions", partitions), slog.Int("replicas", factor), describeEdits(settings.Topics, t.Settings))
}

func (a AddPartitions) describe() (string, []slog.Attr) {
	return Subject("topic", a.Name), action("grow", slog.Int("partitions", int(a.Total)))
}

func (d DeleteTopic) describe() (string, []slog.Attr) {
	if d.Name != nil {
		return Subject("topic", *d.Name), action("delete")
	}
	return Subject("topic with id", d.ID.String()), action("delete")
}

func (a AlterSettings) describe() (string, []slog.Attr) {
	verb := "alter"
	if a.Replace {
		verb = "replace"
	}
	subject, catalogue := a.Resource.describe()
	return subject, action(verb, describeEdits(catalogue, a.Edits))
}

func (r Resource) describe() (string, *settings.Catalogue) {
	switch {
	case r.Kind == TopicResource:
		return Subject("topic", r.Name), settings.Topics
	case r.Kind == GroupResource:
		return Subject("group", r.Name), settings.GroupSettings
	case r.Kind == TenantResource:
		return Subject("tenant", r.Name), settings.TenantSettings
	case r.Kind != BrokerResource:
		return Subject(fmt.Sprint("resource of type ", r.Kind), r.Name), settings.Brokers
	case r.Name == "":
		return "all brokers", settings.Brokers
	}
	return Subject("broker", r.Name), settings.Brokers
}

func (e ElectLeader) describe() (string, []slog.Attr) {
	return Subject("topic", e.Topic), action("elect", slog.Int("partition", int(e.Partition)), slog.Bool("unclean", e.Unclean))
}

func (r Rewind) describe() (string, []slog.Attr) {
	return Subject("topic", r.Name), action("rewind", slog.Int("partition", int(r.Partition)), slog.Int64("offset", r.Offset))
}

func (r Reassign) describe() (string, []slog.Attr) {
	partition := slog.Int("partition", int(r.Partition))
	if r.Replicas == nil {
		return Subject("topic", r.Topic), action("cancel reassignment", partition)
	}
	replicas := listed("replicas", r.Replicas, func(node int32) string { return strconv.Itoa(int(node)) })
	return Subject("topic", r.Topic), action("reassign", partition, replicas)
}

func (r RemoveBroker) describe() (string, []slog.Attr) {
	return fmt.Sprint("broker ", r.ID), action("remove")
}

func (f FinalizeFormat) describe() (string, []slog.Attr) {
	return "cluster", action("finalize", slog.Int("format", int(f.Version)))
}

func (c CreateRule) describe() (string, []slog.Attr) { return DescribeRule("create", c.Rule) }

// DescribeRule is Describe for something done to one ACL.
func DescribeRule(verb string, r access.Rule) (subject string, details []slog.Attr) {
	return Subject("acl for", r.Principal), action(verb, slog.String("rule", r.String()))
}

func (d DeleteRules) describe() (string, []slog.Attr) {
	f := d.Filter
	text := func(key string, s *string) slog.Attr {
		if s == nil {
			return slog.String(key, "ANY")
		}
		return clipped(key, *s)
	}
	return "acls", action("delete matching", slog.GroupAttrs("filter",
		clipped("type", f.Type.String()), text("name", f.Name), clipped("pattern", f.Pattern.String()), text("principal", f.Principal),
		text("host", f.Host), clipped("operation", f.Operation.String()), clipped("permission", f.Permission.String())))
}

func (s SetCredential) describe() (string, []slog.Attr) {
	return Subject("user", s.User),
		action("set credential", clipped("mechanism", s.Login.Mechanism.String()), slog.Int("iterations", int(s.Login.Credential.Iterations)))
}

func (d DeleteCredential) describe() (string, []slog.Attr) {
	return Subject("user", d.User), action("delete credential", clipped("mechanism", d.Mechanism.String()))
}

func (s installSuperuser) describe() (string, []slog.Attr) {
	return Subject("user", s.User.Name), action("install superuser")
}

func (a AlterQuotas) describe() (string, []slog.Attr) {
	return "quotas of " + a.Entity.String(), action("alter", listed("quotas", a.Edits, func(e QuotaEdit) string {
		if e.Remove {
			return Subject("delete", e.Key)
		}
		return fmt.Sprintf("%.249s=%.15g", e.Key, e.Rate)
	}))
}

func (c chore) describe() (string, []slog.Attr) {
	return "cluster", action(fmt.Sprintf("%T", c.record))
}

func (storeDefaults) describe() (string, []slog.Attr) { return "all brokers", action("store defaults") }
