package patch

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"github.com/reckon/reckon/patch/internal/chunk"
	"github.com/reckon/reckon/patch/internal/disk"
)

// repository is the publisher's side of a repository's metadata.
//
// Only timestamp.json is ever replaced. Everything that it refers to is written before it under a new
// name, so a reader gets either the old release or the new one.
type repository struct {
	dir  disk.Dir
	keys *keyring
	// served is the newest root that the repository has, or has nil data.
	served signedRoot
	// current has a nil timestamp until there is a release.
	current offer
}

// load reads the current release. It checks the signatures, so that nothing is signed again that
// the publisher did not sign before.
func (r *repository) load() error {
	if err := r.loadRoots(); err != nil {
		return err
	}
	get := func(name string) ([]byte, error) { return r.dir.ReadFile(name, maxMetadata) }
	if _, err := get(timestampPath); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if r.served.data == nil {
		return fmt.Errorf("the repository has lost %s; restore it, or publish into an empty folder", metadataPath(1, metadata.ROOT))
	}
	// If a rotation was interrupted, the signatures may be those of a root that is not served yet.
	var refused error
	for version := r.served.version(); version <= r.keys.root.version(); version++ {
		root, err := r.keys.rootAt(version)
		if err != nil {
			return err
		}
		// At the zero time, nothing has expired.
		if r.current, refused = new(trust).updateRelease(root.Metadata, get, time.Time{}); refused == nil {
			return nil
		}
	}
	return fmt.Errorf("the repository is damaged; restore it, or publish into an empty folder: %w", refused)
}

// loadRoots finds the newest root that is served, and checks that the keys belong to it.
func (r *repository) loadRoots() error {
	for version := int64(1); ; version++ {
		root, err := readRoot(r.dir, metadataPath(version, metadata.ROOT))
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return fmt.Errorf("in the repository, %w", err)
		}
		r.served = root
	}
	switch {
	case r.served.data == nil:
		return nil
	case r.keys.root.data == nil:
		return errors.New("the repository is already signed, and its keys are not in the folder of keys")
	case r.served.id() == r.keys.root.id() && r.served.version() > r.keys.root.version():
		return errors.New("the repository's keys have been replaced, and the folder of keys has only the old ones")
	case r.served.id() == r.keys.root.id():
		if own, err := r.keys.rootAt(r.served.version()); err != nil || own.equal(r.served) {
			return err
		}
	}
	return errors.New("the repository was signed with other keys")
}

// nextVersion returns the version for new metadata. It is the time in milliseconds, so versions still
// rise if the repository is lost or restored from a backup.
func (r *repository) nextVersion(now time.Time) int64 {
	version := max(1, now.UnixMilli())
	if r.current.timestamp != nil {
		version = max(version, r.current.timestamp.Version+1)
	}
	return version
}

// publish makes a release current. Its chunks must be in place.
func (r *repository) publish(next release, now, expires time.Time) error {
	if err := r.dir.MakeFolder("metadata"); err != nil {
		return err
	}
	// Players need the first roots before the first timestamp. A later root would make them refuse
	// the current timestamp, so until that is replaced, it is only announced.
	if r.current.timestamp == nil {
		if err := r.serveRoots(); err != nil {
			return err
		}
	}
	if err := r.copyRoots(nextRoot); err != nil {
		return err
	}
	// These two last as long as the root, so that renewing takes only the timestamp key.
	version, rootExpires := r.nextVersion(now), r.keys.root.Signed.Expires
	targets := metadata.Targets(rootExpires)
	targets.Signed.Version = version
	target, err := next.target()
	if err != nil {
		return err
	}
	targets.Signed.Targets[manifestName] = target
	targetsFile, err := writeSigned(r, targets, metadata.TARGETS, version)
	if err != nil {
		return err
	}

	snapshot := metadata.Snapshot(rootExpires)
	snapshot.Signed.Version = version
	snapshot.Signed.Meta[targetsName] = targetsFile
	snapshotFile, err := writeSigned(r, snapshot, metadata.SNAPSHOT, version)
	if err != nil {
		return err
	}
	if err := r.stamp(snapshotFile, version, expires); err != nil {
		return err
	}
	return r.serveRoots()
}

// renew signs the current release again.
func (r *repository) renew(now, expires time.Time) error {
	if r.served.version() < r.keys.root.version() {
		return r.publish(r.current.release, now, expires)
	}
	return r.stamp(r.current.timestamp.Meta[snapshotName], r.nextVersion(now), expires)
}

func (r *repository) stamp(snapshot *metadata.MetaFiles, version int64, expires time.Time) error {
	timestamp := metadata.Timestamp(expires)
	timestamp.Signed.Version = version
	timestamp.Signed.Meta[snapshotName] = snapshot
	_, err := writeSigned(r, timestamp, metadata.TIMESTAMP, version)
	return err
}

func (r *repository) serveRoots() error {
	if err := r.copyRoots(metadata.ROOT); err != nil {
		return err
	}
	r.served = r.keys.root
	return nil
}

// copyRoots copies the roots that are not yet served from the keys, under a role's name.
func (r *repository) copyRoots(role string) error {
	version := int64(1)
	if r.served.data != nil {
		version = r.served.version() + 1
	}
	for ; version <= r.keys.root.version(); version++ {
		root, err := r.keys.rootAt(version)
		if err != nil {
			return err
		}
		if err := r.dir.WriteFile(metadataPath(version, role), root.data, 0o666); err != nil {
			return err
		}
	}
	return nil
}

// writeSigned writes a role's metadata, and returns the entry by which other metadata refers to it.
func writeSigned[T metadata.Roles](r *repository, m *metadata.Metadata[T], role string, version int64) (*metadata.MetaFiles, error) {
	key, err := r.keys.key(r.keys.root, role)
	if err != nil {
		return nil, err
	}
	data, err := sign(m, key)
	if err != nil {
		return nil, err
	}
	name := metadataPath(version, role)
	if role == metadata.TIMESTAMP {
		name = timestampPath
	}
	hash := chunk.Sum(data)
	entry := &metadata.MetaFiles{Version: version, Length: int64(len(data)), Hashes: metadata.Hashes{"sha256": hash[:]}}
	return entry, r.dir.WriteFile(name, data, 0o666)
}
