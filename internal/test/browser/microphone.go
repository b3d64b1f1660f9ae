package browser

import "github.com/chromedp/chromedp"

// Microphone is an option for Open. It gives the browser a microphone that hears a WAV file over and over,
// and that any page may use.
func Microphone(wav string) chromedp.ExecAllocatorOption {
	return func(a *chromedp.ExecAllocator) {
		chromedp.Flag("use-fake-ui-for-media-stream", true)(a)
		chromedp.Flag("use-fake-device-for-media-stream", true)(a)
		chromedp.Flag("use-file-for-fake-audio-capture", wav)(a)
	}
}
