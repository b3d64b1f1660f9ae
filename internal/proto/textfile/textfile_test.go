package textfile_test

import (
	"bufio"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/textfile"
)

func TestDecodeTakesAnyLineEndAndRefusesUTF16(t *testing.T) {
	text, err := textfile.Decode([]byte("\ufeffa\r\nb\rc\n\r\nd"))
	require.NoError(t, err)
	require.Equal(t, "a\nb\nc\n\nd", text)
	for _, data := range []string{"\xff\xfea\x00", "\xfe\xff\x00a"} {
		_, err = textfile.CleanPEM([]byte(data))
		require.ErrorContains(t, err, "UTF-16")
	}
}

func FuzzScanLinesAgreesWithDecode(f *testing.F) {
	for _, seed := range []string{"", "a\r\nb\rc\n\r\nd", "a\r", "\r\r\n\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = "#" + text[:min(len(text), 1000)] // no byte order mark
		decoded, err := textfile.Decode([]byte(text))
		require.NoError(t, err)
		lines := bufio.NewScanner(iotest.OneByteReader(strings.NewReader(text)))
		lines.Split(textfile.ScanLines)
		var got []string
		for lines.Scan() {
			got = append(got, lines.Text())
		}
		require.Equal(t, strings.Split(strings.TrimSuffix(decoded, "\n"), "\n"), got)
	})
}
