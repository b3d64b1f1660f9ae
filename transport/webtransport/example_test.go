package webtransport_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport/webtransport"
)

func ExampleListen() {
	m, err := replica.NewManager(entity.NewSchema("space"), replica.Config{})
	if err != nil {
		panic(err)
	}
	defer m.Close()
	mux := http.NewServeMux()
	udpAddress, ctx := "127.0.0.1:0", context.Background()

	listener, err := webtransport.Listen(udpAddress, webtransport.Config{}) // such as ":4433"
	if err != nil {
		panic(err)
	}
	m.Serve(listener)
	mux.Handle("/play", listener)

	server := httptest.NewServer(mux)
	defer server.Close()
	host := strings.TrimPrefix(server.URL, "http://")
	conn, err := webtransport.Dial(ctx, "ws://"+host+"/play", webtransport.DialConfig{})
	if err != nil {
		panic(err)
	}
	defer conn.Close(nil)
	fmt.Println(conn.RemoteAddr().Network())
	// Output: udp
}

func ExampleListen_production() {
	certificate, err := tls.LoadX509KeyPair("fullchain.pem", "privkey.pem")
	if err != nil {
		panic(err)
	}
	secure := &tls.Config{Certificates: []tls.Certificate{certificate}}
	listener, err := webtransport.Listen(":443", webtransport.Config{TLS: secure})
	if err != nil {
		panic(err)
	}
	defer listener.Close()
	mux := http.NewServeMux()
	mux.Handle("/play", listener)
	server := &http.Server{Addr: ":443", Handler: mux, TLSConfig: secure}
	panic(server.ListenAndServeTLS("", ""))
}
