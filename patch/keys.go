package patch

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/theupdateframework/go-tuf/v2/metadata"

	"github.com/reckon/reckon/internal/proto/textfile"
	"github.com/reckon/reckon/patch/internal/disk"
	"github.com/reckon/reckon/patch/internal/manifest"
)

const (
	rootName     = "root.json"
	rootLifetime = 10 * 365 * 24 * time.Hour

	keyType   = "RECKON PATCH PRIVATE KEY"
	keyFormat = 1
)

// keyMarker begins every key file. It is put together at run time, so that a game which links this
// package does not contain it.
var keyMarker = fmt.Appendf(nil, "-----BEGIN %s-----", keyType)

// keyring is a publisher's folder of keys. For each version N of the root it has N.root.json, and a
// file N.ROLE.key for each of TUF's four roles. root.json is a copy of the newest root.
type keyring struct {
	dir disk.Dir
	// root is the newest root. Its data is nil until the first has been made.
	root signedRoot
}

func keyName(version int64, role string) string { return fmt.Sprintf("%d.%s.key", version, role) }

// load finds the newest root.
func (k *keyring) load() error {
	for name := rootName; ; {
		root, err := readRoot(k.dir, name)
		switch {
		case err == nil && (k.root.data == nil || name == rootName || root.version() > k.root.version()):
			k.root = root
			name = metadataName(root.version()+1, metadata.ROOT)
		case err == nil:
			return fmt.Errorf("among the keys, %s has the wrong version", name)
		case !errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("among the keys, %w", err)
		case name == rootName:
			name = metadataName(1, metadata.ROOT)
		default:
			return nil
		}
	}
}

func readRoot(dir disk.Dir, name string) (signedRoot, error) {
	data, err := dir.ReadFollowing(name, maxMetadata)
	if err != nil {
		return signedRoot{}, err
	}
	root, err := parseRoot(data)
	if err != nil {
		return signedRoot{}, fmt.Errorf("%s is not a valid root: %w", name, err)
	}
	return root, nil
}

// rootAt returns a version of the root.
func (k *keyring) rootAt(version int64) (signedRoot, error) {
	if version == k.root.version() {
		return k.root, nil
	}
	root, err := readRoot(k.dir, metadataName(version, metadata.ROOT))
	if err != nil {
		return root, fmt.Errorf("among the keys, %w", err)
	}
	return root, nil
}

// exportRoot makes root.json a copy of the newest root, if it is not.
func (k *keyring) exportRoot() error {
	if exported, err := readRoot(k.dir, rootName); err == nil && exported.equal(k.root) {
		return nil
	}
	return k.dir.WriteFile(rootName, k.root.data, 0o666)
}

// generate makes a key for each role, and the next root. That is signed with the last root key too,
// which is how clients come to trust it. The new keys count from the moment that it is written.
func (k *keyring) generate(now time.Time) error {
	next := metadata.Root(now.Add(rootLifetime).UTC().Truncate(time.Second))
	next.Signed.UnrecognizedFields = map[string]any{idField: rand.Text()}
	var rootKeys []ed25519.PrivateKey
	if k.root.data != nil {
		old, err := k.key(k.root, metadata.ROOT)
		if err != nil {
			return err
		}
		rootKeys = append(rootKeys, old)
		next.Signed.Version = k.root.version() + 1
		next.Signed.UnrecognizedFields[idField] = k.root.id()
	}
	for _, role := range metadata.TOP_LEVEL_ROLE_NAMES {
		key, err := k.newKey(next.Signed.Version, role)
		if err != nil {
			return err
		}
		public, err := metadata.KeyFromPublicKey(key.Public())
		if err != nil {
			return err
		}
		if err := next.Signed.AddKey(public, role); err != nil {
			return err
		}
		if role == metadata.ROOT {
			rootKeys = append(rootKeys, key)
		}
	}
	data, err := sign(next, rootKeys...)
	if err != nil {
		return err
	}
	k.root = signedRoot{next, data}
	return k.dir.WriteFile(metadataName(k.root.version(), metadata.ROOT), data, 0o666)
}

func (k *keyring) newKey(version int64, role string) (ed25519.PrivateKey, error) {
	// First keys without a root may be all that is left of a folder in use, so they are never overwritten.
	if version == 1 {
		if key, err := k.readKey(keyName(version, role)); !errors.Is(err, fs.ErrNotExist) {
			return key, err
		}
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	block := &pem.Block{Type: keyType, Headers: map[string]string{"Format": strconv.Itoa(keyFormat)}, Bytes: der}
	return key, k.dir.WriteFile(keyName(version, role), pem.EncodeToMemory(block), 0o600)
}

// key returns the private key that a root names for a role.
func (k *keyring) key(root signedRoot, role string) (ed25519.PrivateKey, error) {
	name := keyName(root.version(), role)
	key, err := k.readKey(name)
	if err != nil {
		return nil, err
	}
	public, err := metadata.KeyFromPublicKey(key.Public())
	if err != nil {
		return nil, err
	}
	id, err := public.ID()
	if err == nil && !slices.Contains(root.Signed.Roles[role].KeyIDs, id) {
		return nil, fmt.Errorf("%s is not the %s key that the root names", name, role)
	}
	return key, err
}

func (k *keyring) readKey(name string) (ed25519.PrivateKey, error) {
	data, err := k.dir.ReadFollowing(name, maxMetadata)
	if err != nil {
		return nil, fmt.Errorf("the key %s is needed: %w", name, err)
	}
	key, err := parseKey(data)
	if err != nil {
		return nil, fmt.Errorf("the key %s: %w", name, err)
	}
	return key, nil
}

func parseKey(data []byte) (ed25519.PrivateKey, error) {
	clean, err := textfile.CleanPEM(data)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(clean)
	if block == nil || block.Type != keyType {
		return nil, errors.New("it is not a key that \"reckon patch publish\" made")
	}
	if block.Headers["Format"] != strconv.Itoa(keyFormat) {
		return nil, manifest.ErrFormat
	}
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	key, ok := parsed.(ed25519.PrivateKey)
	if !ok {
		return nil, cmp.Or(err, errors.New("it is not an Ed25519 key"))
	}
	return key, nil
}

func sign[T metadata.Roles](m *metadata.Metadata[T], keys ...ed25519.PrivateKey) ([]byte, error) {
	for _, key := range keys {
		signer, err := signature.LoadED25519Signer(key)
		if err != nil {
			return nil, err
		}
		if _, err := m.Sign(signer); err != nil {
			return nil, err
		}
	}
	return m.ToBytes(true)
}
