package server

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/reckon/reckon/internal/persist"
	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
)

// Save writes the room's entities to w.
func (r *Room) Save(w io.Writer) error {
	saved := r.contents()
	saved.LastID, saved.Room, saved.Run = r.world.IDs.Last(), r.name, r.server.run
	return persist.Write(w, r.server.schema, saved)
}

// SaveEntity writes one entity and its descendants to w.
func (r *Room) SaveEntity(w io.Writer, id netid.ID) error {
	root := r.world.Get(id)
	if root == nil {
		return fmt.Errorf("%w: %v", rpc.ErrNoEntity, id)
	}
	saved := persist.World{Root: id}
	for _, e := range root.Family(nil) {
		saved.Entities = append(saved.Entities, e.Record())
	}
	saved.Entities[0].Parent = netid.None
	return persist.Write(w, r.server.schema, saved)
}

// contents returns what both a save and a checkpoint hold.
func (r *Room) contents() persist.World {
	saved := persist.World{Seed: r.seed, Tick: r.Tick()}
	for _, t := range r.server.schema.Types() {
		for item := range r.world.Store.All(t) {
			saved.Entities = append(saved.Entities, r.world.Get(item.ID).Record())
		}
	}
	return saved
}

// Load is Import for a game that does not ask for the IDs.
func (r *Room) Load(file io.Reader) error {
	saved, err := r.read(file)
	if err != nil {
		return err
	}
	ids, err := r.add(saved)
	for old, now := range ids {
		if old != now && saved.Root == netid.None {
			r.server.config.Logger.Info("reckon: the loaded entities have new IDs, because their saved ones were already used: to learn the new IDs, call Import instead of Load", "room", r.name)
			break
		}
	}
	return err
}

// Import adds what Save or SaveEntity wrote: all of it, or after an error nothing. It returns each entity's
// ID, by the one that it was saved under.
func (r *Room) Import(file io.Reader) (map[netid.ID]netid.ID, error) {
	saved, err := r.read(file)
	if err != nil {
		return nil, err
	}
	return r.add(saved)
}

// LoadEntity is Import for what SaveEntity wrote. It returns the new ID of the entity that was saved.
func (r *Room) LoadEntity(file io.Reader) (netid.ID, error) {
	saved, err := r.read(file)
	if err != nil {
		return netid.None, err
	}
	if saved.Root == netid.None {
		return netid.None, errors.New("this is a save of a whole world, not of one entity: use Load")
	}
	ids, err := r.addFamily(saved.Entities)
	return ids[saved.Root], err
}

func (r *Room) read(file io.Reader) (persist.World, error) {
	saved, err := persist.Read(file, r.server.schema)
	if err != nil {
		return saved, err
	}
	return saved, world.CheckRecords(saved.Entities)
}

// addFamily adds a copy of an entity and its descendants, under new IDs. Whatever else they refer to gets an
// ID that names nothing, as if it had been despawned. None would merge the entries of a map that has IDs for keys.
func (r *Room) addFamily(records []world.Record) (map[netid.ID]netid.ID, error) {
	ids, outside := r.newIDs(records), map[netid.ID]netid.ID{}
	err := persist.Renumber(records, func(id netid.ID) netid.ID {
		if id != netid.None && ids[id] == netid.None && outside[id] == netid.None {
			outside[id] = r.world.IDs.Next()
		}
		return cmp.Or(ids[id], outside[id])
	})
	if err != nil {
		return nil, err
	}
	if err := r.world.Insert(records); err != nil {
		return nil, err
	}
	return ids, nil
}

func (r *Room) add(saved persist.World) (map[netid.ID]netid.ID, error) {
	if saved.Root != netid.None {
		return r.addFamily(saved.Entities)
	}
	placement := r.server.currentPlacement()
	if err := placement.ReserveIDs(saved.LastID); err != nil {
		return nil, err
	}
	keep, err := placement.ClaimIDs(r.name, &saved)
	if err != nil {
		return nil, err
	}
	keep = keep && !slices.ContainsFunc(saved.Entities, func(e world.Record) bool { return r.world.Get(e.ID) != nil })
	ids, err := r.renumber(&saved, keep)
	if err != nil {
		return nil, err
	}
	if err := r.world.Insert(saved.Entities); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(r.peers, func(p *Peer) bool { return !p.left }) {
		r.seed = saved.Seed
	}
	r.skipTo(saved.Tick)
	return ids, nil
}

// renumber gives saved entities new IDs unless they keep theirs, and has their references follow.
//
// A reference to an entity outside the save stays as it is if this server wrote the save. Otherwise
// its ID may have gone to an unrelated entity here, and it then gets one that names none. An ID that
// came with another save is not unrelated if the two did not clash: they are rooms of one game.
func (r *Room) renumber(saved *persist.World, keep bool) (map[netid.ID]netid.ID, error) {
	ids, outside := make(map[netid.ID]netid.ID, len(saved.Entities)), map[netid.ID]netid.ID{}
	for _, e := range saved.Entities {
		ids[e.ID] = e.ID
	}
	if !keep {
		ids = r.newIDs(saved.Entities)
	}
	return ids, persist.Renumber(saved.Entities, func(id netid.ID) netid.ID {
		if now, inside := ids[id]; inside {
			return now
		}
		given, claimed := r.world.IDs.Used(id)
		if unrelated := given || claimed && !keep; !unrelated || saved.Run == r.server.run {
			return id
		}
		if outside[id] == netid.None {
			outside[id] = r.world.IDs.Next()
		}
		return outside[id]
	})
}

// newIDs returns a new ID for each of some entities. The new ones are in the same order as the old.
func (r *Room) newIDs(records []world.Record) map[netid.ID]netid.ID {
	ids := make(map[netid.ID]netid.ID, len(records))
	for _, id := range (&persist.World{Entities: records}).IDs() {
		ids[id] = r.world.IDs.Next()
	}
	return ids
}

// insertMoved adds entities that came from another room. Their IDs can be in use here only if a cluster
// has loaded a save that was out of date, and then new IDs are better than losing the entities.
func (r *Room) insertMoved(records []world.Record) {
	if r.world.Insert(records) == nil {
		return
	}
	ids := r.newIDs(records)
	err := persist.Renumber(records, func(id netid.ID) netid.ID { return cmp.Or(ids[id], id) })
	r.server.config.Logger.Warn("reckon: entities that moved to this room have new IDs, because their old ones are in use here", "room", r.name, "ids", ids)
	if err := cmp.Or(r.world.Insert(records), err); err != nil {
		r.server.config.Logger.Error("reckon: moved entities could not be renumbered", "room", r.name, "error", err)
	}
}

// skipTo moves the room's tick on, unless it is past that one. Clients time everything by the tick, so
// each begins a new epoch, as after a resume.
func (r *Room) skipTo(tick int64) {
	if tick <= r.Tick() {
		return
	}
	r.world.SkipTo(tick - 1)
	for _, o := range r.observers {
		if restarter, ok := o.(Restarter); ok {
			restarter.Restart()
		}
	}
	for p := range r.Peers() {
		if p.Connected() && p.pending == nil {
			p.welcome(session.Connection{Conn: p.link.Conn}, p.link.Now)
		}
	}
}
