package node

import (
	"errors"

	"github.com/reckon/reckon/cluster/internal/loop"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/netid"
)

const (
	// BlockSize is how many network IDs a server takes from the journal at a time.
	BlockSize = 1 << 28
	maxBlock  = 1<<53/BlockSize - 1
)

// idBlock is the range of network IDs that only this server gives out.
type idBlock struct {
	end          uint64
	reservations queue
}

// hasIDs reports false once less than an eighth of the block is left. The rooms are then put on hold,
// so that no tick runs past its end.
func (n *Node) hasIDs() bool { return uint64(n.server.IDs().Last()) < n.ids.end-BlockSize/8 }

// topUpIDs takes a new block once half of this one is used. After a failure the next beat tries again.
func (n *Node) topUpIDs() {
	if uint64(n.server.IDs().Last()) > n.ids.end-BlockSize/2 {
		n.nextBlock(func(error) {})
	}
}

func (n *Node) nextBlock(done func(error)) { n.reserve(netid.ID(n.ids.end), done) }

// reserve makes every later ID on this server higher than id.
func (n *Node) reserve(id netid.ID, done func(error)) {
	n.ids.reservations.add(func(next func()) {
		finish := func(_ uint64, err error) {
			done(err)
			next()
		}
		if id <= n.server.IDs().Last() {
			finish(0, nil)
		} else {
			n.takeBlock(id, finish)
		}
	})
}

// takeBlock moves this server's IDs on to a block of its own, above an ID.
func (n *Node) takeBlock(above netid.ID, done func(block uint64, err error)) {
	least := uint64(above)/BlockSize + 1
	if least > maxBlock/2 && uint64(above) > n.ids.end {
		done(0, errors.New("an entity's ID is so high that too few would be left for new entities"))
		return
	}
	n.journal.TakeBlock(n.loop.Within(loop.Never, session.Wait), least, func(block uint64, err error) {
		if err == nil && block > maxBlock {
			err = errors.New("the cluster has run out of network IDs")
		}
		if err == nil {
			n.ids.end = (block + 1) * BlockSize
			n.server.IDs().Skip(netid.ID(block * BlockSize))
		}
		done(block, err)
	})
}
