package disk

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"
)

// Lock takes an exclusive lock on a file, which it makes if need be. While another holds the lock, it
// calls waiting from time to time. The lock ends when it is closed, or when the process dies.
func (d Dir) Lock(ctx context.Context, name string, waiting func()) (io.Closer, error) {
	f, err := d.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	for {
		locked, err := tryLock(f)
		if locked {
			return f, nil
		}
		if err == nil {
			waiting()
			select {
			case <-time.After(50 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		f.Close()
		return nil, fmt.Errorf("lock %s: %w", name, err)
	}
}
