// Package disk reads and writes files inside one folder, in ways that survive a crash.
package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
)

// FS is the part of [os.Root] that the patcher uses. Tests wrap it to inject faults.
type FS interface {
	OpenFile(name string, flag int, perm fs.FileMode) (File, error)
	Lstat(name string) (fs.FileInfo, error)
	Readlink(name string) (string, error)
	Mkdir(name string, perm fs.FileMode) error
	Symlink(target, name string) error
	Rename(from, to string) error
	Remove(name string) error
	RemoveAll(name string) error
	Close() error
	// FreeSpace returns how many more bytes can be written, if the file system says.
	FreeSpace() (free int64, known bool)
}

// File is the part of [os.File] that the patcher uses.
type File interface {
	io.ReadCloser
	io.ReaderAt
	io.WriterAt
	Readdirnames(n int) ([]string, error)
	Stat() (fs.FileInfo, error)
	Sync() error
	Fd() uintptr
}

// Dir is an open folder. No name can lead outside it, not even through a symbolic link.
type Dir struct{ FS }

type root struct{ *os.Root }

func (r root) OpenFile(name string, flag int, perm fs.FileMode) (File, error) {
	return r.Root.OpenFile(name, flag, perm)
}

// Open opens a folder that exists.
func Open(name string) (Dir, error) {
	r, err := os.OpenRoot(name)
	if err != nil {
		return Dir{}, err
	}
	return Dir{root{r}}, nil
}

// Open opens a file for reading.
func (d Dir) Open(name string) (File, error) {
	return d.OpenFile(name, os.O_RDONLY, 0)
}

// Create makes an empty file. Whatever had the name is unlinked first, so that its other hard
// links keep their content.
func (d Dir) Create(name string, perm fs.FileMode) (File, error) {
	if err := d.RemoveAll(name); err != nil {
		return nil, err
	}
	return d.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
}

// Resume opens a partly written file to go on writing it. It starts afresh unless that is a regular
// file of at most size bytes, with no other hard link.
func (d Dir) Resume(name string, size int64, perm fs.FileMode) (File, error) {
	info, err := d.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() > size {
		return d.Create(name, perm)
	}
	f, err := d.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		return d.Create(name, perm)
	}
	if !hasOneLink(f) {
		f.Close()
		return d.Create(name, perm)
	}
	return f, nil
}

// ErrUnfit means that a file is too large, or is not a regular file.
var ErrUnfit = errors.New("not a regular file of the expected size")

// ReadFile reads a regular file of at most limit bytes.
func (d Dir) ReadFile(name string, limit int64) ([]byte, error) {
	info, err := d.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, &fs.PathError{Op: "read", Path: name, Err: ErrUnfit}
	}
	return d.ReadFollowing(name, limit)
}

// ReadFollowing reads up to limit bytes of a file. Unlike ReadFile it follows a link that stays in
// the folder, since that is how mounted secrets are often laid out.
func (d Dir) ReadFollowing(name string, limit int64) ([]byte, error) {
	f, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}

// Replace gives a file new content, so that a reader sees all of the old or all of the new. Only one
// writer may use a name at a time. The change is durable once the file's folder has been synced.
func (d Dir) Replace(name string, data []byte, perm fs.FileMode) error {
	temp := name + ".tmp"
	f, err := d.Create(temp, perm)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, 0); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = d.Rename(temp, name)
	}
	if err != nil {
		_ = d.Remove(temp) // If this fails too, the next Replace removes it.
	}
	return err
}

// WriteFile is Replace, and also makes the change durable.
func (d Dir) WriteFile(name string, data []byte, perm fs.FileMode) error {
	if err := d.Replace(name, data, perm); err != nil {
		return err
	}
	return d.SyncFolder(path.Dir(name))
}

// MakeFolder makes a folder and its parents. It fails if any of them is a link or a file.
func (d Dir) MakeFolder(name string) error {
	if parent := path.Dir(name); parent != "." {
		if err := d.MakeFolder(parent); err != nil {
			return err
		}
	}
	if err := d.Mkdir(name, 0o777); !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := d.Lstat(name)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%q must be a folder, not a file or a link", name)
	}
	return err
}

// List returns the sorted names in a folder. A folder that does not exist has none.
func (d Dir) List(name string) ([]string, error) {
	info, err := d.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, nil
	}
	f, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

// Walk visits everything below a folder, parents first, and follows no link. If something cannot be
// read, visit is given the error in place of its info. It may return [fs.SkipDir] for a folder.
func (d Dir) Walk(folder string, visit func(name string, info fs.FileInfo, err error) error) error {
	names, err := d.List(folder)
	if err != nil {
		return visit(folder, nil, err)
	}
	for _, name := range names {
		name = path.Join(folder, name)
		info, statErr := d.Lstat(name)
		err := visit(name, info, statErr)
		if err == nil && statErr == nil && info.IsDir() {
			err = d.Walk(name, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}
