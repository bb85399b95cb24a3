package cli

import (
	"cmp"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

var (
	exampleCall = regexp.MustCompile(`(?:^|\s)(?:-u \w+ )?millrace((?: +(?:"[^"]*"|'[^']*'|[^\s|<>;#"']+))*)`)
	exampleWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|[^\s"'])+`)
)

// exampleCalls returns the arguments of each millrace in some lines of shell.
func exampleCalls(example string) (calls [][]string) {
	for _, match := range exampleCall.FindAllStringSubmatch(strings.ReplaceAll(example, "\\\n", " "), -1) {
		words := exampleWord.FindAllString(match[1], -1)
		for i := range words {
			words[i] = strings.Trim(words[i], `"'`)
		}
		calls = append(calls, words)
	}
	return calls
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range family(newRoot()) {
		shown := false
		for _, words := range exampleCalls(cmd.Example) {
			called, rest, err := newRoot().Find(words)
			err = cmp.Or(err, called.ParseFlags(rest))
			err = cmp.Or(err, called.ValidateArgs(called.Flags().Args()), called.ValidateRequiredFlags(), called.ValidateFlagGroups())
			if err != nil || called.HasSubCommands() && !strings.Contains(called.Use, " ") && called.Flags().NArg() > 0 {
				t.Errorf("%s: the example %q does not parse: %v", cmd.CommandPath(), words, err)
			}
			shown = shown || strings.HasPrefix(called.CommandPath(), cmd.CommandPath())
		}
		if !shown || cmd.Short == "" {
			t.Errorf("%s lacks a summary, or an example of itself", cmd.CommandPath())
		}
	}
}

func TestEveryCommandWithOutputHasJSON(t *testing.T) {
	for _, cmd := range family(newRoot()) {
		if cmd.HasSubCommands() || cmd.Name() == "serve" || cmd.Name() == "completion" {
			continue
		}
		if err := cmd.ParseFlags([]string{"-o", "json", "--output", "json"}); err != nil {
			t.Errorf("%s: %v", cmd.CommandPath(), err)
		}
	}
}

func TestEveryListOfWordsBelongsToAFlag(t *testing.T) {
	commands := family(newRoot())
	for ending := range flagWords {
		path, flag, _ := strings.Cut(ending, "--")
		found := false
		for _, cmd := range commands {
			found = found || strings.HasSuffix(cmd.CommandPath(), strings.TrimSpace(path)) && cmd.Flag(flag) != nil
		}
		if !found {
			t.Errorf("no command has %s", ending)
		}
	}
}

func TestAFlagHasOneShapeOnEveryCommand(t *testing.T) {
	type shape struct {
		shorthand  string
		takesValue bool
	}
	shapes, names := map[string]shape{}, map[string]string{}
	for _, cmd := range family(newRoot()) {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			own := shape{f.Shorthand, f.NoOptDefVal == ""}
			if other, seen := shapes[f.Name]; seen && other != own {
				t.Errorf("%s: --%s is %+v, and elsewhere %+v", cmd.CommandPath(), f.Name, own, other)
			}
			if other, seen := names[f.Shorthand]; seen && f.Shorthand != "" && other != f.Name {
				t.Errorf("%s: -%s is --%s, and elsewhere --%s", cmd.CommandPath(), f.Shorthand, f.Name, other)
			}
			shapes[f.Name], names[f.Shorthand] = own, f.Name
		})
	}
}
