package transport

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// banFiles is held while any list reads or writes its file, since lists may share one.
var banFiles sync.Mutex

var errBanFileChanged = errors.New("the file keeps changing")

// Load replaces the list with the bans in a file, whose format is described at [Bans.Save]. If it fails, the
// list does not change. If the file is missing, the error matches fs.ErrNotExist.
func (b *Bans) Load(path string) error {
	banFiles.Lock()
	defer banFiles.Unlock()
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("load bans: %w", err)
	}
	file, err := parseBans(text)
	if err != nil {
		return fmt.Errorf("load bans: %s: %w", path, err)
	}
	b.files = nil // or the bans of other files would count as lifted
	b.remember(realPath(path), file.bans)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bans, b.lengths = nil, nil
	for _, ban := range file.bans {
		b.put(ban)
	}
	return nil
}

// Save writes the bans that have not expired to a text file. If it fails, the file does not change. If this
// list has loaded or saved the file before, Save acts as [Bans.Sync] does, so that no edit is lost. Any other
// file is replaced.
//
// The file is meant to be edited by hand:
//
//	reckon-bans 1
//	# address or prefix, then "forever", a UTC date or an RFC 3339 time, then the reason
//	203.0.113.7
//	2001:db8::/48 forever "cheating"
//	198.51.100.0/24 2031-05-01 flooding the chat
func (b *Bans) Save(path string) error { return b.save(path, false) }

// Sync merges the list with a file, whose format is described at [Bans.Save], so that the two agree and no
// ban is lost.
//
// First, whatever was added, changed or deleted in the file since the list last read it is done to the list
// too. Then the list's own changes are written to the file, whose other lines and comments stay as they are.
// If both have changed the same ban, the longer ban is kept.
//
// A missing or empty file lifts no ban. A file with a mistake in it is left alone, and the error names the
// line.
func (b *Bans) Sync(path string) error { return b.save(path, true) }

func (b *Bans) save(path string, adopt bool) error {
	const attempts = 5
	banFiles.Lock()
	defer banFiles.Unlock()
	err := errBanFileChanged
	for i := 0; i < attempts && errors.Is(err, errBanFileChanged); i++ {
		err = b.trySave(realPath(path), adopt)
	}
	if err != nil {
		return fmt.Errorf("save bans: %s: %w", path, err)
	}
	return nil
}

func (b *Bans) trySave(path string, adopt bool) error {
	before, err := readIfPresent(path)
	if err != nil {
		return err
	}
	var file banFile
	if seen, known := b.files[path]; known || adopt {
		file, err = parseBans(before)
		if err != nil {
			return err
		}
		if file.hasHeader() {
			b.takeEdits(seen, file.bans)
			b.remember(path, file.bans)
		}
	}
	bans := b.List(time.Now())
	if after := file.format(bans); !bytes.Equal(after, before) {
		if err := replaceFile(path, before, after); err != nil {
			return err
		}
	}
	saved := map[netip.Prefix]Ban{}
	for _, ban := range bans {
		saved[ban.Prefix] = ban
	}
	b.remember(path, saved)
	return nil
}

func (b *Bans) remember(path string, bans map[netip.Prefix]Ban) {
	if b.files == nil {
		b.files = map[string]map[netip.Prefix]Ban{}
	}
	b.files[path] = bans
}

// takeEdits does to the list what has been done to a file, which held before and now holds after.
func (b *Bans) takeEdits(before, after map[netip.Prefix]Ban) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.bans, func(prefix netip.Prefix, own Ban) bool {
		_, kept := after[prefix]
		return !kept && own.line() == before[prefix].line()
	})
	for prefix, edited := range after {
		was := before[prefix].line()
		own, listed := b.bans[prefix]
		if edited.line() != was && (!listed || own.line() == was || edited.outlasts(own)) {
			b.put(edited)
		}
	}
}

// realPath gives a file one name, and follows links so that replacing the file does not break them.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if folder, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(folder, filepath.Base(path))
	}
	return path
}

func readIfPresent(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

// replaceFile keeps the file's permissions. It gives up if the file no longer holds before, since
// another program may have written it while this one waited for the disk.
func replaceFile(path string, before, after []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	if info, err := os.Stat(path); err == nil {
		_ = f.Chmod(info.Mode().Perm()) // some file systems have no permissions
	}
	_, err = f.Write(after)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	present, err := readIfPresent(path)
	if err != nil {
		return err
	}
	if !bytes.Equal(present, before) {
		return errBanFileChanged
	}
	return os.Rename(f.Name(), path)
}
