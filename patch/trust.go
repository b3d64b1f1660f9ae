package patch

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"
	"github.com/theupdateframework/go-tuf/v2/metadata/trustedmetadata"
)

// maxRoots is how many times the keys can have been replaced since the root that a client holds.
const maxRoots = 1024

// trust is the newest TUF metadata that has been verified. Anything older is a rollback.
type trust struct {
	Root      string `json:"root"`
	Timestamp string `json:"timestamp,omitzero"`
	Snapshot  string `json:"snapshot,omitzero"`
}

// anchor makes t start from the root that the caller trusts, unless t has a later one of the same
// publisher, and returns the root that it chose. What t knows of another publisher is forgotten.
func (t *trust) anchor(given signedRoot) signedRoot {
	if t.Root == string(given.data) {
		return given
	}
	stored, err := parseRoot([]byte(t.Root))
	switch {
	case err != nil || stored.id() != given.id():
		*t = trust{}
	case stored.version() > given.version():
		return stored
	}
	t.Root = string(given.data)
	return given
}

// offer is a repository's current release, with the metadata that vouches for it.
type offer struct {
	release
	timestamp *metadata.TimestampType
}

// getter returns a metadata file of a repository, or an error that wraps [fs.ErrNotExist].
type getter func(name string) ([]byte, error)

// refresh follows TUF's client workflow from a root. It keeps a new root even if a later step fails.
//
// go-tuf's own updater is not used, since it writes its files outside [os.Root] and without syncing
// them, and since it fails on servers that answer 403 for a file that they lack.
func (t *trust) refresh(root signedRoot, get getter, now time.Time) (offer, error) {
	set := &trustedmetadata.TrustedMetadata{Root: root.Metadata}
	if err := t.updateRoot(set, get); err != nil {
		return offer{}, err
	}
	o, refused := t.updateRelease(set.Root, get, now)
	// In the middle of a rotation, the release is signed for a root that is only announced. Such a
	// root is kept only if it makes the release valid, since the rotation may have stopped earlier.
	ahead := *t
	for range maxRoots {
		if !errors.Is(refused, ErrUntrusted) {
			break
		}
		data, err := get(metadataPath(set.Root.Signed.Version+1, nextRoot))
		if err != nil || acceptRoot(set, data) != nil {
			break
		}
		ahead.Root = string(data)
		if o, err := ahead.updateRelease(set.Root, get, now); err == nil {
			*t = ahead
			return o, nil
		} else if !errors.Is(err, ErrUntrusted) {
			return o, err
		}
	}
	return o, refused
}

// updateRoot follows the chain of roots to its end.
func (t *trust) updateRoot(set *trustedmetadata.TrustedMetadata, get getter) error {
	for range maxRoots + 1 {
		name := metadataPath(set.Root.Signed.Version+1, metadata.ROOT)
		data, err := get(name)
		// Some hosts answer with their front page for a file that they lack.
		if errors.Is(err, fs.ErrNotExist) || isWebPage(data) {
			return nil
		} else if err != nil {
			return err
		}
		if err := acceptRoot(set, data); err != nil {
			return refusal(name, err)
		}
		t.Root = string(data)
	}
	return fmt.Errorf("the keys have been replaced more than %d times since the trusted root.json", maxRoots)
}

// updateRelease verifies the timestamp, the snapshot and the targets against a root.
func (t *trust) updateRelease(root *metadata.Metadata[metadata.RootType], get getter, now time.Time) (offer, error) {
	set := &trustedmetadata.TrustedMetadata{Root: root, Targets: map[string]*metadata.Metadata[metadata.TargetsType]{}, RefTime: now}
	timestamp, err := t.updateTimestamp(set, get)
	if err != nil {
		return offer{}, err
	}

	name := metadataPath(set.Timestamp.Signed.Meta[snapshotName].Version, metadata.SNAPSHOT)
	snapshot, err := get(name)
	if err != nil {
		return offer{}, err
	}
	// The stored snapshot is only a floor for versions. It fails to load if its key was replaced.
	_ = acceptSnapshot(set, []byte(t.Snapshot), true)
	if err := acceptSnapshot(set, snapshot, false); err != nil {
		return offer{}, refusal(name, err)
	}

	name = metadataPath(set.Snapshot.Signed.Meta[targetsName].Version, metadata.TARGETS)
	data, err := get(name)
	if err != nil {
		return offer{}, err
	}
	targets, err := set.UpdateTargets(data)
	if err != nil {
		return offer{}, refusal(name, err)
	}
	t.Timestamp, t.Snapshot = string(timestamp), string(snapshot)
	r, err := parseRelease(targets.Signed.Targets[manifestName])
	if err != nil {
		return offer{}, fmt.Errorf("%s: %w", name, err)
	}
	return offer{r, &set.Timestamp.Signed}, nil
}

func (t *trust) updateTimestamp(set *trustedmetadata.TrustedMetadata, get getter) ([]byte, error) {
	data, err := get(timestampPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; the URL must be that of the folder that holds chunks/ and metadata/", err)
	} else if err != nil {
		return nil, err
	}
	if isWebPage(data) {
		return nil, fmt.Errorf("%w: %s is a web page; check the URL, and whether the network wants a login", ErrUntrusted, timestampPath)
	}
	// The stored timestamp is a floor even if it has expired. It fails to load if its key was replaced.
	_ = acceptTimestamp(set, []byte(t.Timestamp))
	err = acceptTimestamp(set, data)
	if _, same := errors.AsType[*metadata.ErrEqualVersionNumber](err); same {
		data, err = []byte(t.Timestamp), nil
	}
	if _, expired := errors.AsType[*metadata.ErrExpiredMetadata](err); err != nil && !expired {
		return nil, refusal(timestampPath, err)
	}
	expires := set.Root.Signed.Expires
	if set.Timestamp != nil && set.Timestamp.Signed.Expires.Before(expires) {
		expires = set.Timestamp.Signed.Expires
	}
	if set.RefTime.After(expires) {
		return nil, fmt.Errorf("%w: they ran out at %s, and this computer's clock says %s; if that is right, the publisher must renew them",
			ErrExpired, expires.UTC().Format(time.RFC3339), set.RefTime.UTC().Format(time.RFC3339))
	}
	return data, nil
}

// acceptRoot, acceptTimestamp and acceptSnapshot first look for the entries that go-tuf takes for granted.
func acceptRoot(set *trustedmetadata.TrustedMetadata, data []byte) error {
	if _, err := decodeRoot(data); err != nil {
		return err
	}
	_, err := set.UpdateRoot(data)
	return err
}

func acceptTimestamp(set *trustedmetadata.TrustedMetadata, data []byte) error {
	timestamp, err := metadata.Timestamp().FromBytes(data)
	if err != nil {
		return err
	}
	if timestamp.Signed.Meta[snapshotName] == nil {
		return errors.New("it names no snapshot")
	}
	_, err = set.UpdateTimestamp(data)
	return err
}

func acceptSnapshot(set *trustedmetadata.TrustedMetadata, data []byte, stored bool) error {
	snapshot, err := metadata.Snapshot().FromBytes(data)
	if err != nil {
		return err
	}
	if len(snapshot.Signed.Meta) != 1 || snapshot.Signed.Meta[targetsName] == nil {
		return errors.New("it must name the targets and nothing else")
	}
	_, err = set.UpdateSnapshot(data, stored)
	return err
}

func isWebPage(data []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(data), []byte("<")) }

// refusal says why a metadata file was refused, as one of this package's errors.
func refusal(name string, err error) error {
	if _, ok := errors.AsType[*metadata.ErrUnsignedMetadata](err); ok {
		return fmt.Errorf("%w: %s has no valid signature; it was changed, or the trusted root.json is another publisher's", ErrUntrusted, name)
	}
	if _, ok := errors.AsType[*metadata.ErrExpiredMetadata](err); ok {
		return fmt.Errorf("%w: %s: %w", ErrExpired, name, err)
	}
	if _, ok := errors.AsType[*metadata.ErrBadVersionNumber](err); ok {
		return fmt.Errorf("%w: %s is older than metadata that was seen before (%w)", ErrRollback, name, err)
	}
	return fmt.Errorf("%w: %s: %w", ErrUntrusted, name, err)
}
