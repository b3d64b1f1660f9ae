// Package browser runs pages in headless Chromium, for tests.
//
// It uses the program that RECKON_BROWSER names, or else the first Chromium or Chrome on PATH.
// Without one a test is skipped, unless CI is "true": then it fails. With RECKON_SCREENSHOTS set to
// a directory, Screenshot saves pictures there.
package browser

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

const (
	// patience bounds each step. It is long, so that a loaded machine fails no test.
	patience     = 60 * time.Second
	pollInterval = 50 * time.Millisecond
)

// Page is a tab in a browser of its own. Its methods fail the test, so call them on its goroutine.
type Page struct {
	t         testing.TB
	ctx       context.Context
	tolerated *sync.Map // of strings
}

// Open loads a URL in a window of 1440 by 900. Any error or uncaught exception in the page's console
// fails the test. The browser is closed by a Cleanup, so close the page's server by an earlier
// Cleanup and not by defer, or the page will complain of it.
func Open(t testing.TB, url string, more ...chromedp.ExecAllocatorOption) *Page {
	t.Helper()
	// The defaults are headless, with a new profile, and without syncing or background networking.
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(find(t)), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it does not start otherwise
	)
	allocator, release := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	t.Cleanup(release)
	ctx, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	require.NoError(t, chromedp.Do(ctx), "start the browser")

	p := &Page{t: t, ctx: ctx, tolerated: new(sync.Map)}
	listening, stop := context.WithCancel(ctx)
	messages, done := chromedp.Console(listening), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err != nil {
				return
			}
			if (message.IsException() || message.Type == "error" || message.Type == "assert") && !p.tolerates(message.Text) {
				t.Errorf("the browser's console says: %s (%s:%d)", message.Text, message.URL, message.Line+1)
			}
		}
	}()
	t.Cleanup(func() { stop(); <-done })

	p.Do(chromedp.EmulateViewport(1440, 900), chromedp.Navigate(url))
	return p
}

// Tolerate lets the console have errors that contain any of some texts, for a test that provokes them.
func (p *Page) Tolerate(texts ...string) {
	for _, text := range texts {
		p.tolerated.Store(text, nil)
	}
}

func (p *Page) tolerates(message string) bool {
	for text := range p.tolerated.Range {
		if strings.Contains(message, text.(string)) {
			return true
		}
	}
	return false
}

func find(t testing.TB) string {
	t.Helper()
	if name := os.Getenv("RECKON_BROWSER"); name != "" {
		path, err := exec.LookPath(name)
		require.NoError(t, err, "RECKON_BROWSER")
		return path
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const missing = "this test needs a browser: put chromium on PATH, or name one in RECKON_BROWSER"
	if os.Getenv("CI") == "true" {
		t.Fatal(missing)
	}
	t.Skip(missing)
	return ""
}

// Do runs actions of chromedp in order.
func (p *Page) Do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	Run(p, chromedp.Steps(steps...))
}

// Run runs an action of chromedp, and returns its result.
func Run[T any](p *Page, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(p.t, err)
	return result
}

// Eval returns the value of a JavaScript expression, or what it resolves to if it is a promise.
func Eval[T any](p *Page, expression string) T {
	p.t.Helper()
	return Run(p, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Until waits for a JavaScript expression to be truthy.
func (p *Page) Until(expression string) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !Eval[bool](p, "Boolean("+expression+")"); time.Sleep(pollInterval) {
		if p.t.Failed() || time.Now().After(deadline) {
			p.Screenshot("failure")
			p.t.Fatalf("the page never came to: %s", expression)
		}
	}
}

// Click clicks the first element that a CSS selector matches, once it is visible.
func (p *Page) Click(selector string) {
	p.t.Helper()
	p.Do(chromedp.Click(chromedp.CSS(selector)))
}

// Type sends keys to the first element that a CSS selector matches. "\r" is Enter.
func (p *Page) Type(selector, keys string) {
	p.t.Helper()
	p.Do(chromedp.SendKeys(chromedp.CSS(selector), keys))
}

// Screenshot saves the window as NAME.png in the directory RECKON_SCREENSHOTS, if that is set.
func (p *Page) Screenshot(name string) {
	p.t.Helper()
	if dir := os.Getenv("RECKON_SCREENSHOTS"); dir != "" {
		require.NoError(p.t, os.MkdirAll(dir, 0o755))
		require.NoError(p.t, os.WriteFile(filepath.Join(dir, name+".png"), Run(p, chromedp.CaptureScreenshot()), 0o644))
	}
}
