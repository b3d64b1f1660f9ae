package udp_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport/udp"
)

const fixturePublic = "cd19ca52bcf54f505bff439e54e6c6a190d1251b019bec775ebffe5e2ab3692b"

func TestASavedKeyLoadsAndIsNeverOverwritten(t *testing.T) {
	path, key := filepath.Join(t.TempDir(), "server.key"), udp.GenerateKey()
	_, err := udp.LoadKey(path)
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.Error(t, udp.Key{}.Save(path))
	require.NoError(t, key.Save(path))
	require.ErrorIs(t, udp.GenerateKey().Save(path), fs.ErrExist)
	if info, _ := os.Stat(path); runtime.GOOS != "windows" {
		require.Equal(t, fs.FileMode(0o600), info.Mode())
	}
	loaded, err := udp.LoadKey(path)
	require.NoError(t, err)
	dial(t, 1, goodLink, udp.Config{Key: loaded}, udp.DialConfig{ServerKey: key.Public()}).joined()
	require.Equal(t, "private key of "+key.Public().String(), fmt.Sprintf("%+v", key))
}

func TestAKeyFileLoadsAsEditorsSaveItOrSaysWhatIsWrong(t *testing.T) {
	fixture, err := os.ReadFile("testdata/server.key") // made by OpenSSL, for this test alone
	require.NoError(t, err)
	clean := string(fixture)
	load := func(text string) (udp.Key, error) {
		path := filepath.Join(t.TempDir(), "server.key")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return udp.LoadKey(path)
	}
	for _, text := range []string{
		clean, "\ufeff" + clean, strings.TrimSpace(clean), "# the server\n\n" + clean,
		strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), strings.ReplaceAll(clean, "\n", " \n\n\t"),
	} {
		key, err := load(text)
		require.NoError(t, err, "%q", text)
		require.Equal(t, fixturePublic, key.Public().String())
	}
	for text, want := range map[string]string{
		"": "BEGIN", clean[:60]: "BEGIN", "\xff\xfe-\x00": "UTF-16",
		strings.ReplaceAll(clean, "PRIVATE", "PUBLIC"): "PUBLIC KEY",
		strings.Replace(clean, "MC4C", "AAAA", 1):      "damaged",
		strings.Replace(clean, "K2Vu", "K2Vw", 1):      "ed25519",
	} {
		_, err := load(text)
		require.ErrorContains(t, err, want)
	}
}

func TestAPublicKeyParsesAsTyped(t *testing.T) {
	key, err := udp.ParsePublicKey(" " + strings.ToUpper(fixturePublic) + "\r\n")
	require.NoError(t, err)
	require.Equal(t, fixturePublic, key.String())
	for _, text := range []string{"", fixturePublic[2:], fixturePublic + "00", "x" + fixturePublic[1:], strings.Repeat("0", 64)} {
		_, err := udp.ParsePublicKey(text)
		require.Error(t, err)
	}
}

func TestAPublicKeyIsHexadecimalInJSON(t *testing.T) {
	var key udp.PublicKey
	require.NoError(t, json.Unmarshal([]byte(`"`+fixturePublic+`"`), &key))
	require.JSONEq(t, `"`+fixturePublic+`"`, string(must(json.Marshal(key))))
	require.ErrorContains(t, json.Unmarshal([]byte(`"abc"`), &key), "64 hexadecimal digits")
}
