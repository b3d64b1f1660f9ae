package patch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/patch/internal/chunk"
)

const (
	defaultTimeout = 20 * time.Second
	// A download has stalled if it does not advance by stallBytes within the timeout.
	stallBytes = 4 << 10
	attempts   = 4
	firstPause = 250 * time.Millisecond
)

var errStalled = errors.New("the download stalled")

// statusError is an HTTP status other than 200.
type statusError int

func (s statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the server answered %d %s", int(s), http.StatusText(int(s))))
}

// Is takes 403 for a missing file too, as object stores give it when listing is forbidden.
func (s statusError) Is(target error) bool {
	return target == fs.ErrNotExist && (s == http.StatusNotFound || s == http.StatusForbidden)
}

// fetcher downloads the files of a repository. Each is small, and is held in memory.
type fetcher struct {
	base       *url.URL
	client     *http.Client
	timeout    time.Duration
	downloaded atomic.Int64
}

func newFetcher(address string, config Config) (*fetcher, error) {
	base, err := url.Parse(address)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" {
		return nil, errors.New("the repository's URL must be valid, and begin with http:// or https://")
	}
	if config.Timeout < 0 {
		return nil, errors.New("the timeout is negative")
	}
	client := cmp.Or(config.Client, &http.Client{Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		MaxIdleConnsPerHost: 2 * parallel,
	}})
	return &fetcher{base: base, client: client, timeout: cmp.Or(config.Timeout, defaultTimeout)}, nil
}

func (f *fetcher) metadata(ctx context.Context) getter {
	return func(name string) ([]byte, error) { return f.get(ctx, name, maxMetadata) }
}

func (f *fetcher) chunk(ctx context.Context, hash chunk.Hash) ([]byte, error) {
	compressed, err := f.get(ctx, hash.Path(), chunk.MaxCompressed)
	if err != nil {
		return nil, err
	}
	data, err := chunk.Decompress(compressed, hash)
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrUntrusted, hash.Path(), err)
	}
	return data, nil
}

// get tries again after a failure that may pass, but waits out no more than two stalls.
func (f *fetcher) get(ctx context.Context, name string, limit int64) ([]byte, error) {
	address := f.base.JoinPath(name)
	for attempt, stalls := 1, 0; ; attempt++ {
		data, err := f.try(ctx, address, limit)
		if err == nil {
			return data, nil
		}
		if errors.Is(err, errStalled) {
			stalls++
		}
		if attempt == attempts || stalls == 2 || !mayPass(err) {
			// The URL's password and query may be secrets.
			return data, fmt.Errorf("%s://%s/%s: %w", address.Scheme, address.Host, strings.TrimPrefix(address.EscapedPath(), "/"), err)
		}
		select {
		case <-time.After(firstPause << (attempt - 1)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func mayPass(err error) bool {
	if status, ok := errors.AsType[statusError](err); ok {
		return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	}
	return !errors.Is(err, ErrUntrusted)
}

// try makes one request. With the error for a file that is too long, it returns the file's start.
func (f *fetcher) try(ctx context.Context, address *url.URL, limit int64) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(f.timeout, func() { cancel(errStalled) })
	defer watchdog.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(address.Path, ".json") {
		request.Header.Set("Cache-Control", "no-cache")
	}
	response, err := f.client.Do(request)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), errors.Unwrap(err), err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response.StatusCode)
	}

	data, err := io.ReadAll(&watchedReader{r: io.LimitReader(response.Body, limit+1), advanced: func() { watchdog.Reset(f.timeout) }})
	f.downloaded.Add(int64(len(data)))
	switch {
	case err != nil:
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("the download was cut short: %w", err))
	case int64(len(data)) > limit:
		return data, fmt.Errorf("%w: it is longer than the limit of %d bytes", ErrUntrusted, limit)
	}
	return data, nil
}

// watchedReader calls advanced after every stallBytes.
type watchedReader struct {
	r        io.Reader
	advanced func()
	count    int
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	w.count += n
	if w.count >= stallBytes {
		w.count = 0
		w.advanced()
	}
	return n, err
}
