package patch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/reckon/reckon/patch/internal/chunk"
	"github.com/reckon/reckon/patch/internal/disk"
	"github.com/reckon/reckon/patch/internal/manifest"
)

// Config holds the settings of [Apply]. Only Trust is required.
type Config struct {
	// Trust is the content of the publisher's root.json, which has its public keys. Ship it with the
	// launcher, and never download it from the repository. It remains valid when the publisher replaces its
	// keys.
	Trust []byte
	// Progress, if set, is called often. The calls come from any goroutine, but never two at once. It should
	// return quickly.
	Progress func(Progress)
	// Timeout is how long a download may take to advance by 4 KiB before it counts as stalled. The default
	// is 20 seconds.
	Timeout time.Duration
	// Client makes the HTTP requests. The default is one that uses the proxy settings in the environment.
	Client *http.Client

	system system
}

// Result says what [Apply] did.
type Result struct {
	// Release is the number of the release that the folder now holds.
	Release int64
	// Written and Removed are the numbers of files and links that were written and removed.
	Written, Removed int
	// Downloaded is the number of bytes received. It includes the signed metadata, but not HTTP headers.
	Downloaded int64
	// Kept lists the files that were moved aside instead of being overwritten, because no release had left
	// them as they were. They are the player's own files, or damaged ones. It includes those that an
	// earlier, interrupted run moved.
	//
	// Each is given by its new path from the game's folder, such as ".reckon/kept/1/maps/mine.map" or
	// ".reckon/changed/2/settings.ini".
	Kept []string
}

// Apply brings the folder dir up to the current release of the repository at url. It installs, updates or
// repairs the game, as needed, and leaves the player's own files alone.
//
// The game's files do not change until everything has been downloaded and verified. If Apply fails or is
// killed after that point, [Installed] reports [ErrIncomplete] until a later call succeeds. If another call
// is working on the folder, even in another process, Apply waits for it.
func Apply(ctx context.Context, url, dir string, config Config) (Result, error) {
	root, err := parseRoot(config.Trust)
	if err != nil {
		return Result{}, fmt.Errorf("the trusted root is not a valid root.json: %w", err)
	}
	if dir == "" {
		return Result{}, errors.New("the name of the game's folder is empty")
	}
	f, err := newFetcher(url, config)
	if err != nil {
		return Result{}, err
	}
	if config.Client == nil {
		defer f.client.CloseIdleConnections()
	}
	// A wrong URL or root should not leave a new folder behind.
	if _, err := os.Lstat(filepath.Join(dir, manifest.StateFolder)); errors.Is(err, fs.ErrNotExist) {
		if _, err := new(trust).refresh(root, f.metadata(ctx), config.system.now()); err != nil {
			return Result{}, err
		}
	}

	if err := os.MkdirAll(dir, 0o777); err != nil {
		return Result{}, err
	}
	u := &update{fetcher: f, meter: &meter{report: config.Progress}, system: config.system}
	if u.dir, err = config.system.open(dir); err != nil {
		return Result{}, err
	}
	defer u.dir.Close()
	if err := u.dir.MakeFolder(manifest.StateFolder); err != nil {
		return Result{}, err
	}
	lock, err := u.dir.Lock(ctx, lockPath, u.meter.waiting)
	if err != nil {
		return Result{}, err
	}
	defer lock.Close()
	return u.run(ctx, root)
}

// update is one run of Apply, which holds the folder's lock.
type update struct {
	dir     disk.Dir
	fetcher *fetcher
	meter   *meter
	system  system
	// saved is what state.json holds.
	saved state
	// intact is false if a copy of the state is damaged or out of date.
	intact bool
	// leftovers are the staged files that are not known to belong to the current release.
	leftovers []localFile
}

// run tries once more if the disk was full of downloads for a release that has since been replaced.
func (u *update) run(ctx context.Context, root signedRoot) (Result, error) {
	result, err := u.try(ctx, root)
	if disk.IsFull(err) && len(u.leftovers) > 0 {
		for _, f := range u.leftovers {
			if err := u.dir.RemoveAll(f.name); err != nil {
				return Result{}, err
			}
		}
		result, err = u.try(ctx, root)
	}
	return result, err
}

func (u *update) try(ctx context.Context, root signedRoot) (Result, error) {
	r, err := u.refresh(ctx, root)
	if err != nil {
		return Result{}, err
	}
	shipped, err := u.shipped(ctx)
	if err != nil {
		return Result{}, err
	}
	wanted, manifestAt, err := u.manifest(ctx, r.Manifest)
	if err != nil {
		return Result{}, err
	}
	found, err := takeSurvey(ctx, u.dir, wanted, slices.Concat(slices.Collect(maps.Values(shipped))...), u.meter)
	if err != nil {
		return Result{}, err
	}

	c := committer{dir: u.dir, found: found, wanted: wanted, installed: shipped[u.saved.Manifest.SHA256]}
	sameRelease := u.saved.Release > 0 && u.saved.Manifest == r.Manifest
	if sameRelease && len(found.wrong) > 0 {
		if err := u.markIncomplete(); err != nil {
			return Result{}, err
		}
	}
	if !sameRelease || len(found.wrong) > 0 || manifestAt != manifestPath(r.Manifest.SHA256) {
		if err := u.prepare(ctx, found, manifestAt); err != nil {
			return Result{}, err
		}
		if err := u.commit(&c, manifestAt, r.Manifest.SHA256); err != nil {
			return Result{}, err
		}
	}

	kept, last, err := listKept(u.dir, u.saved.Reported)
	if err != nil {
		return Result{}, err
	}
	if err := u.dir.RemoveAll(stagingPath); err != nil {
		return Result{}, err
	}
	next := u.saved
	next.Release, next.Manifest, next.Reported = r.Number, r.Manifest, last
	if err := u.save(next); err != nil {
		return Result{}, err
	}
	return Result{Release: r.Number, Written: c.written, Removed: c.removed, Downloaded: u.fetcher.downloaded.Load(), Kept: kept}, nil
}

func (u *update) save(next state) error {
	if next == u.saved && u.intact {
		return nil
	}
	u.saved, u.intact = next, true
	return next.save(u.dir)
}

func (u *update) markIncomplete() error {
	next := u.saved
	next.Release = 0
	return u.save(next)
}

// refresh loads the install's state, and learns which release it should hold.
func (u *update) refresh(ctx context.Context, root signedRoot) (r release, err error) {
	if u.saved, u.intact, err = loadState(u.dir); err != nil {
		return r, err
	}
	next := u.saved
	root = next.Trust.anchor(root)
	anchored := next.Trust
	o, err := next.Trust.refresh(root, u.fetcher.metadata(ctx), u.system.now())
	if err != nil && next.Trust == anchored {
		return r, err // Nothing was learned, and a wrong root.json must not erase what was known.
	}
	if err != nil {
		_ = u.save(next) // The refusal matters more than a failure to remember a new root.
		return r, err
	}
	if err := u.findLeftovers(ctx, o.Manifest); err != nil {
		return r, err
	}
	return o.release, u.save(next)
}

// findLeftovers takes all staged files for leftovers, unless work on this release has begun before.
func (u *update) findLeftovers(ctx context.Context, content chunk.Content) (err error) {
	u.leftovers = nil
	for _, name := range []string{manifestPath(content.SHA256), stagedPath(manifestEntry(content))} {
		if _, err := u.dir.Lstat(name); err == nil {
			return nil
		}
	}
	u.leftovers, err = listFiles(ctx, u.dir, stagingPath, func(string) bool { return false })
	return err
}

// manifestEntry lets a manifest be staged like a file, under a path that no file can have.
func manifestEntry(content chunk.Content) manifest.Entry {
	return manifest.Entry{Path: manifestsPath, Kind: manifest.File, Content: content}
}

// manifest returns a release's entries, and the path of the file that lists them. It stages that
// file if the install does not have it.
func (u *update) manifest(ctx context.Context, content chunk.Content) ([]manifest.Entry, string, error) {
	name := manifestPath(content.SHA256)
	entries, err := loadManifest(u.dir, name, content.SHA256)
	if !errors.Is(err, fs.ErrNotExist) {
		return entries, name, err
	}
	if err := u.dir.MakeFolder(stagingPath); err != nil {
		return nil, "", err
	}
	sources, err := listFiles(ctx, u.dir, manifestsPath, func(string) bool { return false })
	if err != nil {
		return nil, "", err
	}
	e := manifestEntry(content)
	if err := stage(ctx, u.dir, u.fetcher, []manifest.Entry{e}, sources, new(meter)); err != nil {
		return nil, "", err
	}
	entries, err = loadManifest(u.dir, stagedPath(e), content.SHA256)
	return entries, stagedPath(e), err
}

// shipped is loadShipped, but first downloads the manifest of the installed release if that has been
// lost. Without it, the release's files would be taken for the player's.
func (u *update) shipped(ctx context.Context) (map[chunk.Hash][]manifest.Entry, error) {
	shipped, err := loadShipped(u.dir)
	if err != nil {
		return nil, err
	}
	last := u.saved.Manifest
	if _, ok := shipped[last.SHA256]; ok || last == (chunk.Content{}) {
		return shipped, nil
	}
	entries, at, err := u.manifest(ctx, last)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrUntrusted) {
		return shipped, nil // The repository no longer has it.
	} else if err != nil {
		return nil, err
	}
	shipped[last.SHA256] = entries
	if err := u.dir.MakeFolder(manifestsPath); err != nil {
		return nil, err
	}
	return shipped, u.dir.Rename(at, manifestPath(last.SHA256))
}

// prepare stages every file and link that the folder lacks.
func (u *update) prepare(ctx context.Context, found *survey, manifestAt string) error {
	if err := u.dir.MakeFolder(stagingPath); err != nil {
		return err
	}
	var files []manifest.Entry
	var size int64
	inUse := map[string]bool{manifestAt: true, indexPath: true, listsPath: true}
	for _, e := range found.wrong {
		inUse[stagedPath(e)] = true
		switch e.Kind {
		case manifest.File:
			files = append(files, e)
			size += e.Size
		case manifest.Link:
			if err := cmp.Or(u.dir.RemoveAll(stagedPath(e)), u.dir.Symlink(e.Target, stagedPath(e))); err != nil {
				return fmt.Errorf("%q: %w", e.Path, err)
			}
		}
	}
	if len(files) == 0 {
		return nil
	}

	var err error
	if u.leftovers, err = listFiles(ctx, u.dir, stagingPath, func(name string) bool { return inUse[name] }); err != nil {
		return err
	}
	if err := checkSpace(u.dir, files); err != nil {
		return err
	}
	sources, err := chooseSources(ctx, u.dir, found, size)
	if err != nil {
		return err
	}
	err = stage(ctx, u.dir, u.fetcher, files, append(sources, u.leftovers...), u.meter)
	if disk.IsFull(err) {
		return fmt.Errorf("the disk is full; the new files need %d MB beside the old ones: %w", megabytes(size), err)
	}
	return err
}

// commit changes the game's files. It cannot be cancelled, since finishing is quicker than starting again.
func (u *update) commit(c *committer, manifestAt string, hash chunk.Hash) error {
	u.meter.begin(Installing, 0)
	_, last, err := listKept(u.dir, u.saved.Reported)
	if err != nil {
		return err
	}
	c.number = last + 1

	// The manifest goes in first, so that a later run knows whose files these are.
	if err := u.dir.MakeFolder(manifestsPath); err != nil {
		return err
	}
	if err := u.markIncomplete(); err != nil {
		return err
	}
	if manifestAt != manifestPath(hash) {
		if err := u.dir.Rename(manifestAt, manifestPath(hash)); err != nil {
			return err
		}
	}
	if err := u.dir.SyncFolder(manifestsPath); err != nil {
		return err
	}

	if err := c.run(); err != nil {
		return err
	}
	_ = pruneChanged(u.dir) // An old copy that cannot be deleted must not keep the game from starting.

	names, err := u.dir.List(manifestsPath)
	if err != nil {
		return err
	}
	for _, name := range names {
		if name != hash.String() {
			if err := u.dir.RemoveAll(manifestsPath + "/" + name); err != nil {
				return err
			}
		}
	}
	return u.dir.SyncFolder(manifestsPath)
}
