package serve

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"millrace/coordinator/settings"
	"millrace/tools/cli/display"
	"millrace/tools/cli/textfile"
)

const maxFileBytes = 1 << 20

// A configFile is the path of the YAML file, as its errors name it.
type configFile string

func readFile(path value) (values, error) {
	text, err := readBounded(path, maxFileBytes, "configuration file")
	if err != nil && strings.Contains(path.text, "=") {
		return nil, fmt.Errorf("%w; --config is a YAML file here, and serve takes KEY=VALUE in --set", err)
	}
	if err != nil {
		return nil, err
	}
	if text, err = io.ReadAll(textfile.NewReader(bytes.NewReader(text))); err != nil {
		return nil, path.errorf("%w", err)
	}
	return configFile(path.text).parse(text)
}

// readBounded reads the file that an option names, which should hold a noun.
func readBounded(path value, limit int64, noun string) ([]byte, error) {
	name, err := expandHome(path.text)
	if err != nil {
		return nil, path.errorf("%w", err)
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, path.errorf("%w", err)
	}
	defer func() { _ = f.Close() }() // It was only read.
	text, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return nil, path.errorf("%w", err)
	}
	if int64(len(text)) > limit {
		return nil, path.errorf("%q is larger than %s, so it is no %s", path.text, display.Size(limit), noun)
	}
	return text, nil
}

func (f configFile) parse(text []byte) (values, error) {
	vs := values{}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return vs, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s is not valid YAML: %s%s", f, locate(err, text), invisibleCause(text))
		}
		root := document.Content[0]
		switch {
		case isNull(root):
		case len(vs) > 0:
			return nil, f.at(root).errorf("a second YAML document starts here; remove the --- before it")
		default:
			if err := f.readRoot(root, vs); err != nil {
				return nil, err
			}
		}
	}
}

// locate words the parser's error with its line, which the parser leaves out if it is the first.
func locate(err error, text []byte) string {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	first, _, _ := bytes.Cut(text, []byte("\n"))
	alone := yaml.Unmarshal(first, new(yaml.Node))
	if alone != nil && alone.Error() == err.Error() && !strings.HasPrefix(message, "line ") {
		return "line 1: " + message
	}
	return message
}

// invisibleCause points at what breaks YAML but looks right in an editor.
func invisibleCause(text []byte) string {
	for i, line := range strings.Split(string(text), "\n") {
		if strings.HasPrefix(strings.TrimLeft(line, " "), "\t") {
			return fmt.Sprintf("; line %d is indented with a tab, so use spaces", i+1)
		}
		if strings.ContainsRune(line, '\u00a0') {
			return fmt.Sprintf("; line %d has a no-break space, so use a plain one", i+1)
		}
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return fmt.Sprintf("; line %d is not UTF-8, so save the file as that", i+1)
		}
	}
	return ""
}

func (f configFile) readRoot(root *yaml.Node, into values) error {
	return f.eachEntry(root, func(key, node *yaml.Node) error {
		i := slices.IndexFunc(options, func(o option) bool { return o.name == key.Value })
		if i < 0 || key.Value == "config" {
			return f.unknownKey(key)
		}
		var err error
		into[key.Value], err = f.readOption(options[i], node)
		return err
	})
}

func (f configFile) readOption(o option, node *yaml.Node) ([]value, error) {
	switch {
	case o.shape == pairs && isNull(node):
		return nil, nil
	case o.shape == pairs && node.Kind == yaml.MappingNode:
		return f.readPairs(node)
	case o.shape == list || o.shape == pairs:
		return f.readList(o.name, node)
	case o.name == "cpus":
		v, err := f.readJoined(o.name, node)
		return []value{v}, err
	default:
		v, err := f.readScalar(o.name, node)
		return []value{v}, err
	}
}

func (f configFile) readPairs(mapping *yaml.Node) ([]value, error) {
	var vs []value
	err := f.eachEntry(mapping, func(key, node *yaml.Node) error {
		v, err := f.readJoined(key.Value, node)
		vs = append(vs, value{key.Value + "=" + v.text, f.at(key).origin})
		return err
	})
	return vs, err
}

// readJoined reads one value, or a list as one value with commas.
func (f configFile) readJoined(name string, node *yaml.Node) (value, error) {
	items, err := f.readList(name, node)
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.text
	}
	return value{strings.Join(texts, ","), f.at(node).origin + ": " + name}, err
}

// readList reads a list, or one value as a list of one.
func (f configFile) readList(name string, node *yaml.Node) ([]value, error) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	vs := make([]value, len(items))
	for i, item := range items {
		var err error
		if vs[i], err = f.readScalar(name, resolve(item)); err != nil {
			return nil, err
		}
	}
	return vs, nil
}

func (f configFile) readScalar(name string, node *yaml.Node) (value, error) {
	v := value{strings.TrimSpace(node.Value), f.at(node).origin + ": " + name}
	if isNull(node) {
		return v, v.errorf("the value is missing; give one, or remove the key")
	}
	if node.Kind != yaml.ScalarNode {
		return v, v.errorf("expected a plain value, not a list or a mapping")
	}
	return v, nil
}

func (f configFile) eachEntry(mapping *yaml.Node, visit func(key, node *yaml.Node) error) error {
	if mapping.Kind != yaml.MappingNode {
		return f.at(mapping).errorf(`expected lines of "key: value", such as "data-dir: /var/lib/millrace"`)
	}
	lines := map[string]int{}
	for entry := range slices.Chunk(mapping.Content, 2) {
		key := entry[0]
		if line, seen := lines[key.Value]; seen {
			return f.at(key).errorf("%q was already given on line %d", key.Value, line)
		}
		lines[key.Value] = key.Line
		if err := visit(key, resolve(entry[1])); err != nil {
			return err
		}
	}
	return nil
}

func (f configFile) unknownKey(key *yaml.Node) error {
	if strings.Contains(key.Value, ".") {
		return f.at(key).errorf(`unknown key %q; broker settings go under "set"`, key.Value)
	}
	var known []string
	for _, o := range options {
		if o.name != "config" {
			known = append(known, o.name)
		}
	}
	if nearest := settings.Nearest(strings.ToLower(key.Value), known); nearest != "" {
		return f.at(key).errorf("unknown key %q; the nearest known key is %q", key.Value, nearest)
	}
	return f.at(key).errorf("unknown key %q; the keys are %s", key.Value, strings.Join(known, ", "))
}

func (f configFile) at(node *yaml.Node) value {
	return value{origin: fmt.Sprintf("%s, line %d", f, node.Line)}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }
