package report

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"millrace/bench/results"
)

// Write draws the run's plots in plotDir, and rewrites the parts of the Markdown file
// between markers such as "<!-- begin targets -->" and "<!-- end targets -->". The
// other names are "setup", "choices" and each scenario's. A missing section is appended
// with a heading. If the markers do not pair up, nothing is written. A run of the group
// part has only "group-targets" and its scenarios', one of the cluster part only
// "cluster-targets", "slow-disk-seconds" and its scenarios', one of the transaction part
// only "transaction-targets" and "transactions", and one of the tenant, mirror or streams part only
// "tenant-targets", "mirror-targets" or "streams-targets" and its scenarios'. Each part leaves the others' alone.
//
// A plot for which the run has no data is neither written nor linked.
func Write(run *results.Run, markdownPath, plotDir string) error {
	old, err := os.ReadFile(markdownPath)
	if errors.Is(err, fs.ErrNotExist) {
		old = []byte("# Benchmarks\n")
	} else if err != nil {
		return err
	}
	charts := charts(run)
	images, err := imageLinks(charts, markdownPath, plotDir)
	if err != nil {
		return err
	}
	text := string(old)
	for _, s := range sections(run, images) {
		if text, err = s.splice(text); err != nil {
			return fmt.Errorf("%s: %w", markdownPath, err)
		}
	}
	for _, c := range charts {
		svg, err := c.svg()
		if err != nil {
			return fmt.Errorf("drawing %s: %w", c.file, err)
		}
		if err := replaceFile(filepath.Join(plotDir, c.file), svg); err != nil {
			return err
		}
	}
	return replaceFile(markdownPath, text)
}

func imageLinks(charts []chart, markdownPath, plotDir string) (map[results.Scenario]string, error) {
	from, err := filepath.Abs(filepath.Dir(markdownPath))
	if err != nil {
		return nil, err
	}
	to, err := filepath.Abs(plotDir)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Rel(from, to)
	if err != nil {
		return nil, err
	}
	links := map[results.Scenario]string{}
	for _, c := range charts {
		link := url.URL{Path: filepath.ToSlash(filepath.Join(dir, c.file))}
		links[c.scenario] = fmt.Sprintf("![%s](%s)\n\n", c.title, link.EscapedPath())
	}
	return links, nil
}

// splice puts the section into text.
func (s section) splice(text string) (string, error) {
	begin, end := "<!-- begin "+s.name+" -->", "<!-- end "+s.name+" -->"
	block := begin + "\n\n" + s.body + "\n" + end
	begins, ends := strings.Count(text, begin), strings.Count(text, end)
	if begins == 0 && ends == 0 {
		if !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		return text + "\n## " + s.heading + "\n\n" + block + "\n", nil
	}
	before, rest, _ := strings.Cut(text, begin)
	inside, after, closed := strings.Cut(rest, end)
	if begins != 1 || ends != 1 || !closed || strings.Contains(inside, "<!-- begin ") || strings.Contains(inside, "<!-- end ") {
		return "", fmt.Errorf("want one %s and then one %s, with no other marker between them", begin, end)
	}
	return before + block + after, nil
}

// replaceFile never leaves half a file: the prose in it cannot be generated again.
func replaceFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path+".tmp", []byte(text), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}
