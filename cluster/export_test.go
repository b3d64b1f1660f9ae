package cluster

// Trace has f told of each step of a handoff. Call it before Run.
func (n *Node) Trace(f func(step string)) { n.trace = f }

// Load returns the messages and bytes that the node has exchanged with NATS.
func (n *Node) Load() (messages, bytes uint64) {
	s := n.bus.Conn.Stats()
	return s.InMsgs + s.OutMsgs, s.InBytes + s.OutBytes
}

// Tidy deletes old records now.
func (n *Node) Tidy() { n.survey(true) }
