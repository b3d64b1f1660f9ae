package manifest

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

const (
	// StateFolder is where an install keeps its own records. No release may use the name.
	StateFolder = ".reckon"

	maxPath = 1024
	maxName = 255
)

var (
	deviceName = regexp.MustCompile(`^(?i:CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[0-9¹²³]) *(\.|$)`)
	// Windows gives long names a second name such as PROGRA~1, by which one path could pose as another.
	shortName = regexp.MustCompile(`^[^.~]{1,6}~[0-9]{1,6}(\.[^.]{1,3})?$`)
)

// Fold returns the same string for any two paths that some file system takes for the same.
func Fold(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(name)
	}
	visible := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) { // HFS+ ignores these.
			return -1
		}
		return unicode.ToUpper(r)
	}, norm.NFD.String(name))
	return norm.NFD.String(cases.Fold().String(visible))
}

func checkPath(name string) error {
	if len(name) > maxPath {
		return fmt.Errorf("the path is over the limit of %d bytes", maxPath)
	}
	if !utf8.ValidString(name) {
		return errors.New("the path is not valid UTF-8")
	}
	if top, _, _ := strings.Cut(name, "/"); Fold(top) == StateFolder {
		return errors.New("the name is reserved for the patcher's records")
	}
	for part := range strings.SplitSeq(name, "/") {
		if err := checkName(part); err != nil {
			return err
		}
	}
	return nil
}

func checkName(name string) error {
	switch folded := Fold(name); {
	case folded == "" || folded == "." || folded == "..":
		return errors.New("the path must lead straight down from the game's folder")
	case len(name) > maxName:
		return fmt.Errorf("a name is over the limit of %d bytes", maxName)
	case strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("a name has a control character")
	case strings.ContainsAny(name, `<>:"\|?*`):
		return errors.New(`a name has one of <>:"\|?*, which Windows forbids`)
	case strings.HasSuffix(name, ".") || strings.HasSuffix(name, " "):
		return errors.New("a name ends in a dot or a space, which Windows drops")
	case deviceName.MatchString(name):
		return errors.New("a name is that of a device on Windows")
	case shortName.MatchString(name):
		return errors.New("a name has the form of a short name on Windows, which can stand for another file")
	}
	return nil
}

// checkTarget allows a link to go up only at its start. It then climbs real folders alone, so no
// chain of links can leave the game's folder.
func checkTarget(link, target string) error {
	if target == "" || len(target) > maxPath || path.IsAbs(target) {
		return fmt.Errorf("a link's target must be a relative path of at most %d bytes, not %.200q", maxPath, target)
	}
	at, descended := path.Dir(link), false
	for part := range strings.SplitSeq(target, "/") {
		if part == ".." && (descended || at == ".") {
			return fmt.Errorf("the link to %q may lead outside the game's folder", target)
		}
		descended = descended || part != ".." && part != "." && part != ""
		at = path.Join(at, part)
	}
	if at == "." {
		return nil
	}
	if err := checkPath(at); err != nil {
		return fmt.Errorf("the link to %q: %w", target, err)
	}
	return nil
}
