package inspect

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"
)

var errNoBanList = errors.New("this server has no ban list: give the same transport.Bans to its listeners and to inspect.Config")

// ban puts the ban in force even if rooms are stuck, since listeners need no tick to enforce it.
func (c *call) ban() (string, error) {
	until, err := banEnd(c.args[1])
	if err != nil {
		return "", err
	}
	preview, err := c.preview(c.args[0])
	if err != nil {
		return "", err
	}
	err = c.in.changeBans(func() error { return c.in.config.Bans.Add(preview.Target, until, strings.Join(c.args[2:], " ")) })
	return "banned " + preview.Target + preview.consequence(), err
}

// banEnd returns the zero time for "forever".
func banEnd(text string) (time.Time, error) {
	text = strings.ToLower(text)
	if text == "forever" {
		return time.Time{}, nil
	}
	d, err := time.ParseDuration(text)
	if count, ok := strings.CutSuffix(text, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		d = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || d <= 0 {
		return time.Time{}, fmt.Errorf("%q is not the length of a ban: give a time such as 90m or 7d, or forever", text)
	}
	return time.Now().Add(d), nil
}

func (c *call) unban() (string, error) {
	return "lifted the ban of " + c.args[0], c.in.changeBans(func() error {
		if err := c.in.config.Bans.Remove(c.args[0]); err != nil {
			return fmt.Errorf("%w. Give an address as the list of bans has it", err)
		}
		return nil
	})
}

func (in *Inspector) changeBans(change func() error) error {
	in.banning.Lock()
	defer in.banning.Unlock()
	_ = in.syncBans() // The change must apply to the file's bans too. If this fails, so does the next.
	if err := change(); err != nil {
		return err
	}
	if err := in.syncBans(); err != nil {
		return fmt.Errorf("the change holds until a restart, but is not saved: %w. Fix that, and then run the bans command to save it", err)
	}
	return nil
}

func (in *Inspector) syncBans() error {
	if in.config.Bans == nil || in.config.BanFile == "" {
		return nil
	}
	return in.config.Bans.Sync(in.config.BanFile)
}

// readBanFile puts the bans of the file in force, if there is one yet.
func (in *Inspector) readBanFile() {
	if _, err := os.Stat(in.config.BanFile); errors.Is(err, fs.ErrNotExist) {
		return
	}
	if err := in.syncBans(); err != nil {
		const message = "reckon: the inspector's BanFile and its Bans do not agree"
		in.audit.Error(message, "error", err)
		slog.Error(message, "error", err)
	}
}

func (c *call) bans() (string, error) {
	err := c.in.syncBans()
	rows := []string{"ADDRESS\tUNTIL\tREASON"}
	for _, ban := range c.in.banRows() {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%q", ban.Target, ban.Until, ban.Reason))
	}
	if err != nil {
		return fmt.Sprintf("%s\nThese are in force, but the file may differ: %v", table(rows), err), nil
	}
	return table(rows), nil
}

func (in *Inspector) banRows() []banRow {
	if in.config.Bans == nil {
		return nil
	}
	rows := []banRow{}
	for _, ban := range in.config.Bans.List(time.Now()) {
		row := banRow{ban.Prefix.String(), "forever", ban.Reason}
		if !ban.Until.IsZero() {
			row.Until = ban.Until.UTC().Format(time.RFC3339)
		}
		rows = append(rows, row)
	}
	return rows
}
