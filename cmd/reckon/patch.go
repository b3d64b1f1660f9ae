package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reckon/reckon/patch"
)

var patchCommands = []command{
	{"publish", "-keys DIR GAME REPO", "sign the folder GAME as the next release in REPO; makes the keys on first use", patchPublish},
	{"renew", "-keys DIR REPO", "sign the current release again, before it expires", patchRenew},
	{"rotate", "-keys DIR REPO", "replace the keys; players follow by themselves", patchRotate},
	{"apply", "-trust root.json URL DIR", "install, update or repair the game in DIR", patchApply},
	{"status", "DIR", "print the release in DIR, and fail unless it is whole", patchStatus},
}

// patchCommand runs one of patchCommands.
func patchCommand(ctx context.Context, e *env) error {
	return e.runOneOf(ctx, "command", patchCommands)
}

// parsePublisher parses a command line whose last operand is the repository.
func parsePublisher(e *env, count int) (p patch.Publisher, operands []string, err error) {
	e.flags.StringVar(&p.Keys, "keys", "", "the `folder` of private keys, and of root.json")
	e.flags.Func("expires", "how long the signatures last, as a `time` such as 90d or 12h (default 30d)", func(text string) (err error) {
		p.Lifetime, err = parseLifetime(text)
		return err
	})
	if operands, err = e.parse(count); err != nil {
		return p, nil, err
	}
	if p.Keys == "" {
		return p, nil, fmt.Errorf("%w: -keys is missing", errUsage)
	}
	p.Repo = operands[count-1]
	return p, operands, nil
}

// parseLifetime is time.ParseDuration with days.
func parseLifetime(text string) (time.Duration, error) {
	lifetime, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var n int64
		n, err = strconv.ParseInt(days, 10, 16)
		lifetime = time.Duration(n) * 24 * time.Hour
	}
	if err != nil || lifetime <= 0 {
		return 0, fmt.Errorf("%q is not a time such as 90d or 12h", text)
	}
	return lifetime, nil
}

// runPublisher runs one of p's methods under a progress bar, and prints the release.
func runPublisher(e *env, p patch.Publisher, do func(patch.Publisher) (patch.Release, error)) error {
	rootPath := filepath.Join(p.Keys, "root.json")
	before, _ := os.ReadFile(rootPath) // It is missing on first use.
	bar := newProgressBar(e.stderr)
	p.Progress = bar.update
	release, err := do(p)
	bar.clear()
	if after, _ := os.ReadFile(rootPath); !slices.Equal(before, after) {
		fmt.Fprintf(e.stdout, "There are new keys in %s. Back them up, and keep them secret.\nShip %s with your launcher.\n", printable(p.Keys), printable(rootPath))
	}
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(e.stdout, "Release %d is signed until %s. Publish or run \"reckon patch renew\" before then.\n",
		release.Number, release.Expires.Format("2006-01-02 15:04 MST"))
	return err
}

func patchPublish(ctx context.Context, e *env) error {
	p, operands, err := parsePublisher(e, 2)
	if err != nil {
		return err
	}
	return runPublisher(e, p, func(p patch.Publisher) (patch.Release, error) { return p.Publish(ctx, operands[0]) })
}

func patchRenew(ctx context.Context, e *env) error {
	p, _, err := parsePublisher(e, 1)
	if err != nil {
		return err
	}
	return runPublisher(e, p, func(p patch.Publisher) (patch.Release, error) { return p.Renew(ctx) })
}

func patchRotate(ctx context.Context, e *env) error {
	p, _, err := parsePublisher(e, 1)
	if err != nil {
		return err
	}
	return runPublisher(e, p, func(p patch.Publisher) (patch.Release, error) { return p.RotateKeys(ctx) })
}

func patchApply(ctx context.Context, e *env) error {
	trust := e.flags.String("trust", "", "the publisher's root.json, as a `file` that came with the launcher")
	timeout := e.flags.Duration("timeout", 20*time.Second, "how long a download may stall")
	operands, err := e.parse(2)
	if err != nil {
		return err
	}
	if *trust == "" {
		return fmt.Errorf("%w: -trust is missing", errUsage)
	}
	root, err := os.ReadFile(*trust)
	if err != nil {
		return err
	}
	bar := newProgressBar(e.stderr)
	result, err := patch.Apply(ctx, operands[0], operands[1], patch.Config{Trust: root, Timeout: *timeout, Progress: bar.update})
	bar.clear()
	if err != nil {
		return err
	}
	for _, name := range result.Kept {
		fmt.Fprintf(e.stdout, "A changed or unknown file was in the way, and is now at %q.\n", filepath.ToSlash(filepath.Join(operands[1], name)))
	}
	_, err = fmt.Fprintf(e.stdout, "Release %d is installed: %d written, %d removed, %s downloaded.\n",
		result.Release, result.Written, result.Removed, formatSize(result.Downloaded))
	return err
}

func patchStatus(ctx context.Context, e *env) error {
	quick := e.flags.Bool("quick", false, "read no game files: check only that the last update finished")
	operands, err := e.parse(1)
	if err != nil {
		return err
	}
	var release int64
	if *quick {
		release, err = patch.Installed(operands[0])
	} else {
		release, err = patch.Verify(ctx, operands[0])
	}
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(e.stdout, "Release %d is installed.\n", release)
	return err
}
