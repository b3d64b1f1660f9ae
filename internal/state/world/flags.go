package world

// Flags say what happened to an entity this tick. They are all that a viewer reads of an entity
// that needs nothing sent.
type Flags uint64

// The flags. Keyed, Changed and Due are those of level 0: see InLevel.
const (
	Present   Flags = 1 << iota // always set
	Gone                        // it was removed
	Regranted                   // its owner, its team or a detail changed
	Tiered                      // it has distance tiers, or has been tuned for some viewer
	Claimed                     // it has an owner, a team, or details for some viewers
	Public                      // a field that every viewer sees changed on this very tick
	Swerved                     // some level has a keyframe that is worth repeating: see Level.RepeatAt
	Mentioned                   // an event is about it
	Displaced                   // the game may have put it out of sight
	Keyed                       // it has a new keyframe
	Changed                     // its fields changed since the level was last sampled
	Due                         // it is moving, so clients expect a packet on this tick

	// AnyKeyed, AnyChanged and AnyDue hold their flag for every level.
	AnyKeyed   = Keyed * everyLevel
	AnyChanged = Changed * everyLevel
	AnyDue     = Due * everyLevel

	// lasting holds the flags that describe an entity, rather than its tick.
	lasting = Present | Tiered | Claimed

	flagsPerLevel = 3
	everyLevel    = (1<<(flagsPerLevel*Levels) - 1) / (1<<flagsPerLevel - 1)
)

// InLevel returns the flags f of level 0 as those of another.
func (f Flags) InLevel(level int) Flags { return f << (flagsPerLevel * level & 63) }

// ofLevel returns f with the flags of a level in place of those of level 0, and no others.
func (f Flags) ofLevel(level int) Flags {
	return f&(Keyed-1) | f>>(flagsPerLevel*level)&(Keyed|Changed|Due)
}
