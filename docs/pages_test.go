package docs_test

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

var (
	fence      = regexp.MustCompile("^(```+|~~~+)\\s*(\\w*)")
	codeSpan   = regexp.MustCompile("`[^`]*`")
	link       = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)|(?m:^\[[^\]]+\]:[ \t]+(\S+))|(?:src|href)="([^"]+)"`)
	heading    = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	notInSlugs = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryGoSnippetIsInAGoFile(t *testing.T) {
	require.Empty(t, straySnippets(t, os.DirFS("..")))
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	require.Empty(t, brokenLinks(t, os.DirFS("..")))
}

func TestTheChecksOfPagesCanFail(t *testing.T) {
	repo := fstest.MapFS{
		"a.go": {Data: []byte("func f() {\n\tone()\n\n\ttwo()\n\tthree()\n}\n")},
		"docs/a.md": {Data: []byte("# A `title`, here\r\n" +
			"```go\r\none()\r\ntwo()\r\n```\r\n" +
			"```go\none()\nthree()\n```\n" +
			"  ```Go\n  wo()\n  ```\n" +
			"```sh\n[x](in-code)\n```\n" +
			"`f[T](x)` [a](../a.go) [b](#a-title-here) [c](https://example.com) [d](b.md) [e](a.md#nowhere)\n")},
	}
	require.Equal(t, []string{"docs/a.md: one()", "docs/a.md: wo()"}, straySnippets(t, repo))
	require.Equal(t, []string{"docs/a.md: b.md", "docs/a.md: a.md#nowhere"}, brokenLinks(t, repo))
}

// straySnippets names, by its first line, each Go block that is not a run of some Go file's lines.
func straySnippets(t *testing.T, repo fs.FS) (stray []string) {
	var sources []string
	for _, name := range files(t, repo, ".go") {
		sources = append(sources, joined(lines(t, repo, name)))
	}
	for _, name := range files(t, repo, ".md") {
		if name == "docs/tutorial.md" {
			continue // TestTheTutorial builds the blocks of that page itself.
		}
		_, snippets := split(lines(t, repo, name))
		for _, snippet := range snippets {
			run := joined(snippet)
			if !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, run) }) {
				stray = append(stray, name+": "+snippet[0])
			}
		}
	}
	return stray
}

func brokenLinks(t *testing.T, repo fs.FS) (broken []string) {
	for _, name := range files(t, repo, ".md") {
		prose, _ := split(lines(t, repo, name))
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose, ""), -1) {
			if target := match[1] + match[2] + match[3]; !resolves(t, repo, name, target) {
				broken = append(broken, name+": "+target)
			}
		}
	}
	return broken
}

func resolves(t *testing.T, repo fs.FS, page, target string) bool {
	u, err := url.Parse(target)
	if err != nil || u.IsAbs() {
		return err == nil
	}
	if u.Path != "" {
		page = path.Join(path.Dir(page), u.Path)
	}
	if _, err := fs.Stat(repo, page); err != nil || u.Fragment == "" || path.Ext(page) != ".md" {
		return err == nil
	}
	prose, _ := split(lines(t, repo, page))
	return slices.ContainsFunc(heading.FindAllStringSubmatch(prose, -1), func(match []string) bool {
		return u.Fragment == strings.ReplaceAll(notInSlugs.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
	})
}

// split returns what a page has outside its code blocks, and the blocks that hold Go.
func split(page []string) (prose string, snippets [][]string) {
	var text []string
	for len(page) > 0 {
		line := page[0]
		page = page[1:]
		opening := fence.FindStringSubmatch(line)
		if opening == nil {
			text = append(text, line)
			continue
		}
		block := page
		if end := slices.Index(page, opening[1]); end >= 0 {
			block, page = page[:end], page[end+1:]
		}
		if strings.EqualFold(opening[2], "go") && len(block) > 0 {
			snippets = append(snippets, block)
		}
	}
	return joined(text), snippets
}

// files lists the repository's own files of one kind.
func files(t *testing.T, repo fs.FS, ext string) (names []string) {
	require.NoError(t, fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "node_modules" || entry.Name() == "testdata"):
			return fs.SkipDir
		case !entry.IsDir() && path.Ext(name) == ext:
			names = append(names, name)
		}
		return nil
	}))
	require.NotEmpty(t, names)
	return names
}

// lines returns a file's lines, without indentation or blank ones.
func lines(t *testing.T, repo fs.FS, name string) (kept []string) {
	data, err := fs.ReadFile(repo, name)
	require.NoError(t, err)
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" {
			kept = append(kept, line)
		}
	}
	return kept
}

func joined(lines []string) string { return "\n" + strings.Join(lines, "\n") + "\n" }
