package patch

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// heapWatcher records the largest live heap at the points where progress is reported.
type heapWatcher struct {
	peak uint64
	last Progress
}

func (h *heapWatcher) sample(p Progress) {
	if p.Stage == h.last.Stage && p.Done-h.last.Done < p.Total/16 {
		return
	}
	h.last = p
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	h.peak = max(h.peak, stats.HeapAlloc)
}

// BenchmarkOneLargeFile publishes and installs a file of random bytes, and then the same with 150
// bytes inserted. The heap includes that of the web server.
func BenchmarkOneLargeFile(b *testing.B) {
	for _, megabytes := range []int64{24, 256, 1024} {
		b.Run(fmt.Sprint(megabytes, "MiB"), func(b *testing.B) {
			var publishing, applying heapWatcher
			var result Result
			for b.Loop() {
				w, game := newWorld(b), b.TempDir()
				w.publisher.Progress, w.config.Progress = publishing.sample, applying.sample
				for _, insert := range []string{"", noise(2, 150)} {
					f, err := os.Create(filepath.Join(game, "world.pak"))
					require.NoError(b, err)
					random := rand.NewChaCha8([32]byte{1})
					_, err = io.Copy(f, io.MultiReader(io.LimitReader(random, megabytes<<19), strings.NewReader(insert), io.LimitReader(random, megabytes<<19)))
					require.NoError(b, err)
					require.NoError(b, f.Close())

					_, err = w.publisher.Publish(b.Context(), game)
					require.NoError(b, err)
					w.config.Trust = read(b, w.publisher.Keys, rootName)
					result, err = w.try()
					require.NoError(b, err)
				}
			}
			b.ReportMetric(float64(publishing.peak)/1e6, "publish-heap-MB")
			b.ReportMetric(float64(applying.peak)/1e6, "apply-heap-MB")
			b.ReportMetric(float64(result.Downloaded)/1e3, "update-KB")
		})
	}
}
