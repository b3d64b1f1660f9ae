package lab

import (
	"fmt"
	"strconv"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

const maxTolerance = 10 // m

// TuneRequest changes an entity, or else a type, for every player. What is nil stays as it is.
type TuneRequest struct {
	Token           string
	Entity          netid.ID
	Type            string
	Reset           bool // instead, put every type and entity back as it was at the start
	Rate, Tolerance *float64
}

func (l *Lab) tune(_ replica.From, r TuneRequest) (bool, error) {
	if !l.acceptsToken(r.Token) {
		return false, errNoToken
	}
	settings, err := r.settings()
	switch {
	case err != nil:
		return false, err
	case r.Reset:
		l.resetTuning()
	case game.Ships.Get(l.Manager, r.Entity) != nil || game.NPCs.Get(l.Manager, r.Entity) != nil:
		l.Manager.Tune(r.Entity, settings...)
	case r.Entity != netid.None:
		return false, fmt.Errorf("there is no ship or NPC %d", r.Entity)
	case game.Tuners[r.Type] != nil:
		game.Tuners[r.Type](l.Manager, settings...)
	default:
		return false, fmt.Errorf("there is no type %q: choose from %s", r.Type, game.TypeNames())
	}
	return true, nil
}

// settings checks each number first, since entity.Rate and entity.Tolerance panic on a bad one.
func (r TuneRequest) settings() (settings []entity.Setting, err error) {
	if r.Rate != nil {
		if err := checkRange("rate", *r.Rate, 0.1, 1000); err != nil {
			return nil, err
		}
		settings = append(settings, entity.Rate(*r.Rate))
	}
	if r.Tolerance != nil {
		if err := checkRange("tolerance", *r.Tolerance, 0, maxTolerance); err != nil {
			return nil, err
		}
		settings = append(settings, entity.Tolerance(*r.Tolerance))
	}
	return settings, nil
}

// resetTuning undoes what any page or the inspector has done to the types, the ships and the NPCs.
func (l *Lab) resetTuning() {
	for _, tune := range game.Tuners {
		tune(l.Manager, entity.Reset())
	}
	for name, hz := range l.config.Rates {
		game.Tuners[name](l.Manager, entity.Rate(hz))
	}
	for id := range game.Ships.All(l.Manager) {
		l.Manager.Tune(id, entity.Reset())
	}
	for id := range game.NPCs.All(l.Manager) {
		l.Manager.Tune(id, entity.Reset())
	}
}

// tunings returns the settings in force for ships and NPCs by the type's name, and for a picked entity by its ID.
func (l *Lab) tunings(picked netid.ID) map[string]entity.Tuning {
	all := map[string]entity.Tuning{game.Ships.Name(): game.Ships.Tuning(l.Manager), game.NPCs.Name(): game.NPCs.Tuning(l.Manager)}
	if t, ok := l.Manager.Tuning(picked); ok {
		all[strconv.FormatUint(uint64(picked), 10)] = t
	}
	return all
}
