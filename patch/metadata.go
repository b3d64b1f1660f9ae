package patch

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"github.com/reckon/reckon/internal/proto/textfile"
	"github.com/reckon/reckon/patch/internal/chunk"
	"github.com/reckon/reckon/patch/internal/manifest"
)

const (
	maxMetadata   = 64 << 10
	timestampPath = "metadata/timestamp.json"

	// A timestamp and a snapshot use these names for the next file down.
	snapshotName = "snapshot.json"
	targetsName  = "targets.json"
	// manifestName is the only TUF target. It is stored as chunks, like a file of the game.
	manifestName = "manifest"
	// nextRoot stands for the role in the name under which a root is announced, before it is served.
	nextRoot = "next-root"
	// idField is a field of every root. It is random, and stays the same when the keys are replaced.
	idField = "x-reckon-id"

	releaseFormat = 1
)

func metadataName(version int64, role string) string {
	return fmt.Sprintf("%d.%s.json", version, role)
}

func metadataPath(version int64, role string) string {
	return "metadata/" + metadataName(version, role)
}

// signedRoot is a TUF root that is signed with its own key.
type signedRoot struct {
	*metadata.Metadata[metadata.RootType]
	data []byte
}

// parseRoot reads a root.json as a user may have saved it, and checks its signature.
func parseRoot(data []byte) (signedRoot, error) {
	if len(data) > maxMetadata {
		return signedRoot{}, errors.New("it is over the limit of 64 KiB")
	}
	text, err := textfile.Decode(data)
	data = []byte(text)
	switch {
	case err != nil:
		return signedRoot{}, err
	case len(bytes.TrimSpace(data)) == 0:
		return signedRoot{}, errors.New("it is empty")
	case bytes.Contains(data, keyMarker):
		return signedRoot{}, errors.New("it is a private key, which must not be given to players")
	case isWebPage(data):
		return signedRoot{}, errors.New("it is a web page")
	}
	root, err := decodeRoot(data)
	if err == nil {
		err = root.VerifyDelegate(metadata.ROOT, root)
	}
	if err != nil {
		return signedRoot{}, fmt.Errorf("it was edited or damaged, or is another file: use an exact copy of the publisher's root.json (%w)", err)
	}
	return signedRoot{root, data}, nil
}

func decodeRoot(data []byte) (*metadata.Metadata[metadata.RootType], error) {
	root, err := metadata.Root().FromBytes(data)
	if err != nil {
		return nil, err
	}
	// go-tuf would follow these pointers without looking.
	for _, role := range metadata.TOP_LEVEL_ROLE_NAMES {
		if root.Signed.Roles[role] == nil {
			return nil, fmt.Errorf("it has no %s role", role)
		}
	}
	for _, key := range root.Signed.Keys {
		if key == nil {
			return nil, errors.New("it has an empty key")
		}
		// Verifying with a key of the wrong length would panic.
		public, err := key.ToPublicKey()
		if public, ok := public.(ed25519.PublicKey); err != nil || !ok || len(public) != ed25519.PublicKeySize {
			return nil, errors.New("it has a key that is not a valid Ed25519 key")
		}
	}
	return root, nil
}

func (r signedRoot) version() int64 { return r.Signed.Version }

func (r signedRoot) id() string {
	id, _ := r.Signed.UnrecognizedFields[idField].(string)
	return id
}

// equal ignores how the JSON is laid out.
func (r signedRoot) equal(other signedRoot) bool {
	a, errA := json.Marshal(r.Signed)
	b, errB := json.Marshal(other.Signed)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

// release is the custom data of the manifest's target.
type release struct {
	Format   int           `json:"format"`
	Number   int64         `json:"release"`
	Manifest chunk.Content `json:"manifest"`
}

func (r release) target() (*metadata.TargetFiles, error) {
	custom, err := json.Marshal(r)
	return &metadata.TargetFiles{
		Length: r.Manifest.Size,
		Hashes: metadata.Hashes{"sha256": r.Manifest.SHA256[:]},
		Custom: (*json.RawMessage)(&custom),
	}, err
}

func parseRelease(target *metadata.TargetFiles) (release, error) {
	var r release
	if target == nil || target.Custom == nil {
		return r, errors.New("it names no release")
	}
	err := json.Unmarshal(*target.Custom, &r)
	switch {
	case r.Format > releaseFormat:
		return r, manifest.ErrFormat
	case err != nil:
		return r, err
	case r.Format < 1 || r.Number < 1:
		return r, errors.New("it names no release")
	case r.Manifest.Size > manifest.MaxSize:
		return r, errors.New("the list of files is over the limit of 256 MiB")
	}
	return r, r.Manifest.Check()
}
