package broker

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"

	"millrace/broker/wire/mirrorwire"
)

var rewriteCompatibility = flag.Bool("update", false, "rewrite the table of requests in docs/compatibility.md")

func TestDocsListTheAdvertisedRequests(t *testing.T) {
	const path = "../docs/compatibility.md"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	place := regexp.MustCompile(`(?s)<!-- requests -->\n(.*)<!-- end of requests -->`).FindSubmatchIndex(page)
	if place == nil {
		t.Fatalf("%s has no place for the table", path)
	}
	table := []byte("| Key | Request | Versions |\n| ---: | --- | --- |\n")
	for _, key := range slices.Sorted(maps.Keys(apis)) {
		table = fmt.Appendf(table, "| %d | %s | %d", key, mirrorwire.KeyName(key), apis[key].min)
		if apis[key].max > apis[key].min {
			table = fmt.Appendf(table, " to %d", apis[key].max)
		}
		table = append(table, " |\n"...)
	}
	if *rewriteCompatibility {
		if err := os.WriteFile(path, slices.Replace(page, place[2], place[3], table...), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !slices.Equal(page[place[2]:place[3]], table) {
		t.Error("docs/compatibility.md is out of date; run: go test ./broker -run Docs -update")
	}
}
