package console

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"millrace/ci/node"
)

var httpLine = regexp.MustCompile(`(?m)^\s*http:\s+(https://)?([\d.]+:\d+)\s`)

// A browser is a Chromium that can reach only one node. An error in its console, or a
// request for anything else, fails the test.
type browser struct {
	t      *testing.T
	ctx    context.Context
	origin string
}

// open starts a browser. Errors that hold one of the expected texts do not count.
func open(t *testing.T, n *node.Node, expected ...string) *browser {
	line := httpLine.FindStringSubmatch(n.Output())
	site := url.URL{Scheme: "http", Host: line[2]}
	if line[1] != "" {
		site.Scheme = "https"
	}
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Getuid() == 0), // Its sandbox refuses root.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE "+site.Hostname()),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("ignore-certificate-errors", site.Scheme == "https"), // The test's authority signed it.
		chromedp.Flag("hide-scrollbars", true), chromedp.Flag("disable-lcd-text", true), chromedp.Flag("font-render-hinting", "none"),
	)...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t, ctx, site.String()}
	watching := b.watch(expected)
	t.Cleanup(func() {
		closeTab()
		stop()
		watching.Wait()
	})
	b.do(chromedp.EmulateViewport(1360, 900))
	return b
}

func (b *browser) watch(expected []string) *sync.WaitGroup {
	watching := new(sync.WaitGroup)
	messages, requests := chromedp.Console(b.ctx), chromedp.Events(b.ctx, network.RequestWillBeSent)
	watching.Go(func() {
		for m, err := range messages {
			if err == nil && !slices.ContainsFunc(expected, func(text string) bool { return strings.Contains(m.Text, text) }) {
				b.t.Errorf("in the browser's console: %s (%s:%d)", m, m.URL, m.Line+1)
			}
		}
	})
	watching.Go(func() {
		for r, err := range requests {
			// Chromium's own controls draw their icons from data: URLs.
			if err == nil && !strings.HasPrefix(r.Request.URL, b.origin+"/") && !strings.HasPrefix(r.Request.URL, "data:") {
				b.t.Errorf("the page asked for %s", r.Request.URL)
			}
		}
	})
	return watching
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, node.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	node.Check(b.t, err)
	return result
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(steps...))
}

// visit loads a page afresh, as a link from elsewhere does.
func (b *browser) visit(page string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(b.origin+"/#/"+page))
}

// texts returns the text of each element that matches.
func (b *browser) texts(selector string) []string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[[]string](fmt.Sprintf("[...document.querySelectorAll(%q)].map((e) => e.textContent)", selector)))
}

func (b *browser) await(selector, what string, done func(texts []string) bool) {
	b.t.Helper()
	var texts []string
	defer func() {
		if !done(texts) {
			b.t.Logf("%s has %.200q, and the page %.1000q", selector, texts, b.texts("body"))
		}
	}()
	node.Await(b.t, selector+" to show "+what, func() bool {
		texts = b.texts(selector)
		return done(texts)
	})
}

// see waits until the elements that match have exactly these texts.
func (b *browser) see(selector string, want ...string) {
	b.t.Helper()
	b.await(selector, fmt.Sprintf("%q", want), func(texts []string) bool { return slices.Equal(texts, want) })
}

// find waits until one of the elements that match holds text.
func (b *browser) find(selector, text string) {
	b.t.Helper()
	b.await(selector, text, func(texts []string) bool {
		return slices.ContainsFunc(texts, func(have string) bool { return strings.Contains(have, text) })
	})
}

// click presses the mouse on the first element that matches and holds text.
func (b *browser) click(selector, text string) {
	b.t.Helper()
	b.find(selector, text)
	b.do(chromedp.Click(chromedp.JSPath(fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q))", selector, text))))
}

// hover moves the mouse to an element's left third.
func (b *browser) hover(selector string) {
	b.t.Helper()
	box := run(b, chromedp.Evaluate[map[string]float64](fmt.Sprintf("document.querySelector(%q).getBoundingClientRect().toJSON()", selector)))
	b.do(chromedp.MouseEvent(chromedp.MouseMoved, box["x"]+box["width"]/3, box["y"]+box["height"]/2))
}

func (b *browser) typeIn(selector, keys string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), keys))
}

func (b *browser) logIn(user, password string) {
	b.t.Helper()
	b.typeIn("[name=user]", user)
	b.typeIn("[name=password]", password+"\r")
}
