package ws

import "time"

// DialConfig sets up a client. Its fields mean what they do outside a browser.
type DialConfig struct {
	Credential    []byte
	AllowInsecure bool
	// HTTPClient must be nil, since the browser makes the request. It is not an *http.Client here, which
	// would add megabytes to every program.
	HTTPClient any
	Timeout    time.Duration
	MaxMessage int
}
