package journal

import (
	"context"
	"fmt"

	"github.com/reckon/reckon/internal/bus"
)

// Tidy deletes the moves that the checkpoints of both their rooms reflect, and the records of rooms
// that have left nothing behind. rooms must have been read before the call, and idle names those
// of them that have no owner. Any number of servers may tidy at once.
func (j *Journal) Tidy(ctx context.Context, rooms []Room, idle map[string]bool) error {
	byToken := map[string]Room{}
	for _, r := range rooms {
		byToken[bus.Escape(r.Name)] = r
	}
	moves, err := j.subjects(ctx, "room.*.move.*.*")
	if err != nil {
		return err
	}
	parts, err := j.subjects(ctx, "part.*.*.*.*")
	if err != nil {
		return err
	}
	spent := map[string]uint64{} // by filter: the last sequence number to delete
	pairs, named := map[[2]string]bool{}, map[string]bool{}
	for _, tokens := range moves {
		from, to := tokens[1], tokens[3]
		pairs[[2]string{from, to}], named[from], named[to] = true, true, true
		spent[fmt.Sprintf("room.%s.move.%s.*", from, to)] = min(byToken[from].Out, byToken[to].In)
	}
	for _, tokens := range parts {
		from, to := tokens[1], tokens[2]
		if to == checkpointToken {
			continue
		}
		// Parts go after their move has. Those of the oldest move that is left all follow its Prior.
		last := byToken[from].Out
		if named[from] = true; pairs[[2]string{from, to}] {
			first, err := j.next(ctx, fmt.Sprintf("room.%s.move.%s.*", from, to), 0)
			oldest, err := read[Move](first, err)
			if err != nil {
				return err
			}
			last = min(last, oldest.Prior)
		}
		spent[fmt.Sprintf("part.%s.%s.>", from, to)] = last
	}
	for token, r := range byToken {
		if !named[token] && r.Checkpoint == nil && idle[r.Name] {
			spent["room."+token+".state"] = r.Seq
		}
	}
	for filter, last := range spent {
		if err := j.purge(ctx, filter, last); err != nil {
			return err
		}
	}
	return nil
}
