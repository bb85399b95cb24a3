package outside

import (
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"millrace/ci/node"
	"millrace/streams"
)

const manual = "docs/streams.md"

func TestWordCountRunsFromAModuleOfItsOwn(t *testing.T) {
	if !strings.HasSuffix(read(t, "examples/streams/wordcount/main.go"), block(t, manual, "func main")) {
		t.Errorf("the word count in %s is not the example's", manual)
	}
	n, home := node.Start(t, node.Config{DataDir: t.TempDir()}), t.TempDir()
	shell(t, n, home, block(t, manual, "go mod init"))
	module := filepath.Join(home, "wordcount")

	const start = "./wordcount 127.0.0.1:9092"
	output := shell(t, n, module, strings.Replace(block(t, manual, start), start, "./wordcount "+n.Addr, 1))
	counts := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^(\w+)\s(\d+)$`).FindAllStringSubmatch(output, -1) {
		counts[match[1]] += match[2]
	}
	if want := map[string]string{"to": "12", "be": "12", "or": "1", "not": "1"}; !maps.Equal(counts, want) {
		t.Errorf("the words' successive counts are %v, want %v, in:\n%s", counts, want, output)
	}

	allowed := regexp.MustCompile(`^(example.com/wordcount|millrace/streams|github.com/(twmb/franz-go|klauspost/compress|pierrec/lz4|google/btree))(/|$)`)
	for pkg := range strings.FieldsSeq(shell(t, n, module, `go list -deps -f '{{if not .Standard}}{{.ImportPath}}{{end}}'`)) {
		if !allowed.MatchString(pkg) {
			t.Errorf("the word count links %s", pkg)
		}
	}
	shell(t, n, module, "go mod vendor && test -f vendor/millrace/streams/doc.go && go list -mod vendor -deps")
}

func TestTheManualsAccessRulesAreEnough(t *testing.T) {
	realm := node.NewRealm(t)
	n := node.Start(t, node.Config{DataDir: t.TempDir(), Realm: realm})
	user := realm.ByPassword("counter", node.SCRAM512)
	shell(t, n, "", "millrace user create counter --new-password-file "+node.SecretFile(t, user.Password)+"\n"+
		block(t, manual, "acl allow")+"millrace topic create lines words\necho tea | millrace produce lines")

	app := streams.New(streams.Config{
		ID: "word-count", Brokers: []string{n.Addr}, Client: []kgo.Opt{kgo.DialTLSConfig(user.TLS), kgo.SASL(user.SASL())},
	})
	lines := streams.From(app, "lines", streams.String(), streams.String())
	streams.Rekey(lines, streams.String(), func(_, word string) (string, error) { return word, nil }).Count("counts").To("words")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- app.Run(ctx) }()

	admin := n.Client()
	defer admin.Close()
	node.Await(t, "the repartition topic to be trimmed", func() bool {
		const topic = "word-count-counts-repartition"
		starts, _ := kadm.NewClient(admin).ListStartOffsets(t.Context(), topic) // It may not exist yet.
		start, _ := starts.Lookup(topic, 0)
		return start.Offset > 0 || len(ended) > 0
	})
	stop()
	node.Check(t, <-ended)
	if got := shell(t, n, "", "millrace consume words --until end --isolation committed --show key"); !strings.HasPrefix(got, "tea") {
		t.Errorf("the topic words holds %q", got)
	}
	if audit := n.Audit(); strings.Contains(audit, "denied") {
		t.Errorf("a request was denied:\n%s", audit)
	}
}

func TestInventoryReordersAsItsReadmeSays(t *testing.T) {
	const dir = "examples/streams/inventory"
	n, program := node.Start(t, node.Config{DataDir: t.TempDir()}), filepath.Join(t.TempDir(), "inventory")
	const start = "go run ."
	shell(t, n, filepath.Join(root, dir), strings.Replace(block(t, dir+"/README.md", start), start, "go build -o "+program, 1))
	stop := node.Background(t, nil, program, "-state", t.TempDir(), n.Addr)
	shell(t, n, "", "millrace consume stock --from start --isolation committed --count 1") // The shipment is in.

	sell := strings.TrimSpace(block(t, dir+"/README.md", "millrace produce sales"))
	if got := shell(t, n, "", sell+" --count 1"); !strings.Contains(got, "tea\t{\"quantity\":10}") {
		t.Errorf("got the reorder %q", got)
	}
	stop()
}
