package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"

	"github.com/quic-go/quic-go"

	"github.com/reckon/reckon/bench/internal/load"
)

var (
	quicConfig = &quic.Config{EnableDatagrams: true}
	protocols  = []string{"bench"}
)

func listenQUIC() (load.Server, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	if err != nil {
		return nil, err
	}
	identity := tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: private}
	l, err := quic.ListenAddr(load.Loopback, &tls.Config{Certificates: []tls.Certificate{identity}, NextProtos: protocols}, quicConfig)
	if err != nil {
		return nil, err
	}
	s := &server{addr: l.Addr().String(), close: l.Close}
	go func() {
		for conn, err := l.Accept(context.Background()); err == nil; conn, err = l.Accept(context.Background()) {
			s.add(quicEnd(conn))
		}
	}()
	return s, nil
}

// dialQUIC trusts any server, as Reckon's clients do here.
func dialQUIC(ctx context.Context, addr string) (load.End, error) {
	conn, err := quic.DialAddr(ctx, addr, &tls.Config{InsecureSkipVerify: true, NextProtos: protocols}, quicConfig)
	if err != nil {
		return nil, err
	}
	return quicEnd(conn), nil
}

func quicEnd(conn *quic.Conn) *end {
	e := &end{send: conn.SendDatagram}
	go func() {
		for {
			if _, err := conn.ReceiveDatagram(context.Background()); err != nil {
				return
			}
			e.received.Add(1)
		}
	}()
	return e
}
