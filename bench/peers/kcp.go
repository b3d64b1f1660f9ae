package main

import (
	"context"

	"github.com/xtaci/kcp-go/v5"

	"github.com/reckon/reckon/bench/internal/load"
)

// kcp-go's cheapest packets are its unreliable, out-of-band ones. They need error correction to be
// switched on, though they make no use of it.
const dataShards, parityShards = 10, 1

func listenKCP() (load.Server, error) {
	crypt, err := kcp.NewAESGCMCrypt(key)
	if err != nil {
		return nil, err
	}
	l, err := kcp.ListenWithOptions(load.Loopback, crypt, dataShards, parityShards)
	if err != nil {
		return nil, err
	}
	s := &server{addr: l.Addr().String(), close: l.Close}
	go func() {
		for session, err := l.AcceptKCP(); err == nil; session, err = l.AcceptKCP() {
			if e, err := kcpEnd(session); err == nil {
				s.add(e)
			}
		}
	}()
	return s, l.SetReadBuffer(2 << 20)
}

func dialKCP(_ context.Context, addr string) (load.End, error) {
	crypt, err := kcp.NewAESGCMCrypt(key)
	if err != nil {
		return nil, err
	}
	session, err := kcp.DialWithOptions(addr, crypt, dataShards, parityShards)
	if err != nil {
		return nil, err
	}
	if _, err := session.Write([]byte{0}); err != nil {
		return nil, err
	}
	return kcpEnd(session)
}

func kcpEnd(session *kcp.UDPSession) (*end, error) {
	e := &end{send: session.SendOOB}
	return e, session.SetOOBHandler(func([]byte) { e.received.Add(1) })
}
