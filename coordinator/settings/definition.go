package settings

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Type is a setting's type, numbered as in DescribeConfigs.
type Type int8

// The types in use.
const (
	Boolean Type = 1
	String  Type = 2
	Int     Type = 3
	Long    Type = 5
	Double  Type = 6
	List    Type = 7
)

// MaxValueBytes is the longest value, and the most that old clients can be sent.
const MaxValueBytes = math.MaxInt16

// A Definition describes one setting.
type Definition struct {
	Name string
	Type Type
	// Default is in canonical form. It means nothing if NoDefault is set.
	Default   string
	NoDefault bool
	// ReadOnly marks a broker setting that only the command line can give.
	ReadOnly bool
	// Synonyms are the broker settings that supply the value when this one is not
	// given, strongest first.
	Synonyms []string
	// Doc says what the setting does. It is empty for one that is only stored.
	Doc string

	unit     unit
	min, max int64       // Of an integer, both included.
	also     string      // One value allowed outside min and max.
	choices  []string    // Of a string, or of a list's items.
	pattern  lazyPattern // Of a whole string or list.
	shape    string      // The pattern in words.
	anyCase  bool        // A choice may be written in capitals too.
	lacks    string      // A value or item that promises a behaviour we do not have.
	feature  string      // That behaviour's name.
	hidden   bool        // Described only once it is set.
}

// Documentation is Doc, and never empty.
func (d *Definition) Documentation() string {
	return cmp.Or(d.Doc, "Stored and reported, with no effect on this broker.")
}

// Accepts says in words which values are valid.
func (d *Definition) Accepts() string {
	switch {
	case d.Type == Boolean:
		return "true or false"
	case d.Type == Double:
		return "a number from 0 to 1"
	case d.shape != "":
		return d.shape
	case d.pattern != nil:
		return "* or a list of partition:broker"
	case d.Type == List:
		return "a list of " + strings.Join(d.choices, ", ")
	case d.choices != nil:
		return "one of " + strings.Join(d.choices, ", ")
	case d.Type == String:
		return "any text"
	}
	return d.acceptsInteger()
}

func (d *Definition) acceptsInteger() string {
	text := fmt.Sprintf("an integer from %d to %d", d.min, d.max)
	switch {
	case d.min == math.MinInt64:
		text = "an integer"
	case d.max == math.MaxInt64:
		text = fmt.Sprintf("an integer of at least %d", d.min)
	}
	if d.also != "" {
		text += ", or " + d.also
	}
	return text
}

// check returns value in canonical form, or why it is refused.
func (d *Definition) check(value string) (string, error) {
	if len(value) > MaxValueBytes {
		return "", fmt.Errorf("the value of %s is longer than %d bytes", d.Name, MaxValueBytes)
	}
	canonical, ok := d.parse(strings.TrimSpace(value))
	if !ok {
		return "", fmt.Errorf("invalid value %.80q for %s: it must be %s", value, d.Name, d.Accepts())
	}
	if d.lacks != "" && slices.Contains(splitList(canonical), d.lacks) {
		return "", fmt.Errorf("%s=%s is refused: this broker has no %s", d.Name, canonical, d.feature)
	}
	return canonical, nil
}

func (d *Definition) parse(value string) (canonical string, ok bool) {
	switch d.Type {
	case Boolean:
		value = strings.ToLower(value)
		return value, value == "true" || value == "false"
	case Int, Long:
		n, err := strconv.ParseInt(value, 10, 64)
		value = strconv.FormatInt(n, 10)
		return value, err == nil && (d.min <= n && n <= d.max || value == d.also)
	case Double:
		return parseRatio(value)
	case List:
		return d.parseList(value)
	default:
		return d.parseText(value)
	}
}

func (d *Definition) parseText(value string) (canonical string, ok bool) {
	if d.anyCase {
		value = strings.ToLower(value)
	}
	return value, (d.choices == nil || slices.Contains(d.choices, value)) && (d.pattern == nil || d.pattern().MatchString(value))
}

func parseRatio(value string) (canonical string, ok bool) {
	f, err := strconv.ParseFloat(value, 64)
	value = strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(value, ".") {
		value += ".0" // As Java prints it.
	}
	return value, err == nil && 0 <= f && f <= 1
}

func (d *Definition) parseList(value string) (canonical string, ok bool) {
	var items []string
	seen := map[string]bool{}
	for _, item := range splitList(value) {
		if d.choices != nil && !slices.Contains(d.choices, item) {
			return "", false
		}
		if !seen[item] {
			items, seen[item] = append(items, item), true
		}
	}
	value = strings.Join(items, ",")
	return value, d.pattern == nil || d.pattern().MatchString(value)
}

func splitList(value string) []string {
	if strings.TrimSpace(value) == "" {
		return nil
	}
	items := strings.Split(value, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

// A Catalogue is the settings of one kind of resource.
type Catalogue struct {
	kind   string
	names  []string // Sorted.
	byName map[string]*Definition
}

func newCatalogue(kind string, definitions []Definition) *Catalogue {
	c := &Catalogue{kind: kind, byName: map[string]*Definition{}}
	for _, d := range definitions {
		c.names = append(c.names, d.Name)
		c.byName[d.Name] = &d
	}
	slices.Sort(c.names)
	return c
}

// Has reports whether there is a setting with a name.
func (c *Catalogue) Has(name string) bool { return c.byName[name] != nil }

// Find returns a setting's definition, or an error that names a near miss.
func (c *Catalogue) Find(name string) (*Definition, error) {
	if d := c.byName[name]; d != nil {
		return d, nil
	}
	const typo = 3 // Looking only this far is cheap, however many names a request holds.
	return nil, c.unknown(name, nearestWithin(name, c.names, typo))
}

func (c *Catalogue) unknown(name, nearest string) error {
	text := fmt.Sprintf("unknown %s setting %.80q", c.kind, name)
	if nearest != "" {
		text += "; the nearest is " + nearest
	}
	return errors.New(text)
}

// The constructors below keep the catalogues to a line or two per setting.

func long(name string, u unit, value, least int64) Definition {
	return Definition{Name: name, Type: Long, Default: strconv.FormatInt(value, 10), unit: u, min: least, max: math.MaxInt64}
}

func integer(name string, u unit, value, least int64) Definition {
	d := long(name, u, value, least).upTo(math.MaxInt32)
	d.Type = Int
	return d
}

func boolean(name string, value bool) Definition {
	return Definition{Name: name, Type: Boolean, Default: strconv.FormatBool(value)}
}

func text(name, value string) Definition { return Definition{Name: name, Type: String, Default: value} }

// choice defines a string whose default is the first of its choices.
func choice(name string, choices ...string) Definition {
	return Definition{Name: name, Type: String, Default: choices[0], choices: choices}
}

func (d Definition) upTo(most int64) Definition      { d.max = most; return d }
func (d Definition) or(value string) Definition      { d.also = value; return d }
func (d Definition) does(doc string) Definition      { d.Doc = doc; return d }
func (d Definition) from(names ...string) Definition { d.Synonyms = names; return d }
func (d Definition) unset() Definition               { d.Default, d.NoDefault = "", true; return d }
func (d Definition) hide() Definition                { d.hidden = true; return d }

func (d Definition) inAnyCase() Definition { d.anyCase = true; return d }

// A lazyPattern is compiled on first use, since one with long counted repeats takes a megabyte.
type lazyPattern func() *regexp.Regexp

func matchingWhole(pattern string) lazyPattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^(?:" + pattern + ")$") })
}

func (d Definition) like(pattern, shape string) Definition {
	d.pattern, d.shape = matchingWhole(pattern), shape
	return d
}

func (d Definition) lacking(value, feature string) Definition {
	d.lacks, d.feature = value, feature
	return d
}
