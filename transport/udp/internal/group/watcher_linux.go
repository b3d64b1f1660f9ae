package group

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// watcher waits for datagrams without holding a thread. Go's poller watches an epoll instance, which
// watches the sockets only while the watcher is on.
type watcher struct {
	group *Group
	epoll *os.File
	fd    int // of epoll, which is closed after the group is
	raw   syscall.RawConn
	on    bool

	fds   []unix.PollFd
	check func(uintptr) bool // made once, since passing a method would allocate
}

func newWatcher(g *Group) (*watcher, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	blocking := unix.SetNonblock(fd, true) // NewFile gives only such a file to the poller
	w := &watcher{group: g, fd: fd, epoll: os.NewFile(uintptr(fd), "epoll")}
	w.check = func(uintptr) bool { return g.poll(&w.fds) }
	w.raw, err = w.epoll.SyscallConn()
	if err := errors.Join(blocking, err); err != nil {
		return nil, errors.Join(err, w.epoll.Close())
	}
	return w, nil
}

// wait returns once a socket has a datagram.
func (w *watcher) wait() error {
	if err := w.set(true); err != nil {
		return err
	}
	return w.raw.Read(w.check)
}

// set turns the watcher on or off.
func (w *watcher) set(on bool) (err error) {
	if on == w.on {
		return nil
	}
	operation := unix.EPOLL_CTL_DEL
	if on {
		operation = unix.EPOLL_CTL_ADD
	}
	closed := w.group.whileOpen(func() {
		for _, s := range w.group.sockets {
			// After a failure, some of the sockets are already as they should be.
			if e := unix.EpollCtl(w.fd, operation, s.fd, &unix.EpollEvent{Events: unix.EPOLLIN}); e != nil && !errors.Is(e, unix.EEXIST) {
				err = e
			}
		}
	})
	err = errors.Join(closed, err)
	w.on = on && err == nil
	return err
}

// poll reports whether any socket has a datagram, and notes in fds which.
func (g *Group) poll(fds *[]unix.PollFd) (found bool) {
	*fds = (*fds)[:0]
	for _, s := range g.sockets {
		*fds = append(*fds, unix.PollFd{Fd: int32(s.fd), Events: unix.POLLIN})
	}
	_ = g.whileOpen(func() { // a closed group has none
		n, _ := unix.Poll(*fds, 0) // it is interrupted only if there is none
		found = n > 0
	})
	return found
}
