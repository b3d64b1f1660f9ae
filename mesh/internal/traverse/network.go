package traverse

import (
	"context"
	"net"
	"strings"

	pion "github.com/pion/transport/v5"
	"github.com/pion/transport/v5/stdnet"
)

// realNet is the machine's network. Unlike pion's own, it stops resolving a name when its context ends,
// so that a player who is offline can still quit at once.
type realNet struct {
	*stdnet.Net
	ctx context.Context
}

// network returns the node's network. That of the machine lists no interfaces until UpdateInterfaces.
func (n *Node) network(ctx context.Context) pion.Net {
	if n.config.Net != nil {
		return n.config.Net
	}
	return realNet{&stdnet.Net{}, ctx}
}

func (n realNet) ResolveUDPAddr(network, address string) (*net.UDPAddr, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ips, err := net.DefaultResolver.LookupNetIP(n.ctx, strings.Replace(network, "udp", "ip", 1), host)
	if err != nil {
		return nil, err
	}
	return net.ResolveUDPAddr(network, net.JoinHostPort(ips[0].Unmap().String(), port))
}
