package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/reckon/reckon/internal/proto/textfile"
	"github.com/reckon/reckon/lobby/directory"
)

const lobbyCredentialVariable = "RECKON_LOBBY_CREDENTIAL"

func serveLobby(ctx context.Context, e *env) (err error) {
	var config directory.Config
	addr := e.flags.String("listen", "127.0.0.1:7780", "serve on `ADDR`; :7780 is every interface")
	credentialFile := e.flags.String("credential-file", "", "the `FILE` with the secret that servers need to register (default: $"+lobbyCredentialVariable+")")
	certFile := e.flags.String("tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	keyFile := e.flags.String("tls-key", "", "the `FILE` with that certificate's key")
	e.flags.Func("trusted-proxies", "believe the X-Forwarded-For of the proxies in this `LIST` of addresses and prefixes", func(list string) error {
		config.TrustedProxies = append(config.TrustedProxies, list)
		return nil
	})
	e.flags.BoolVar(&config.BehindProxy, "behind-proxy", false, "also believe that of whoever connects, for a directory that only its proxy can reach")
	e.flags.StringVar(&config.NATS.URL, "nats", "", "keep the records in the NATS at `URL` (default: an embedded one)")
	e.flags.StringVar(&config.NATS.CredsFile, "nats-creds", "", "the .creds `FILE` for -nats")
	e.flags.IntVar(&config.NATS.Replicas, "nats-replicas", 1, "keep the records on `N` servers of that NATS, up to 5")
	hosting := addHostingFlags(e)
	if _, err := e.parse(0); err != nil {
		return err
	}
	if *addr == "" {
		return fmt.Errorf("%w: -listen is empty", errUsage)
	}
	if (*certFile == "") != (*keyFile == "") {
		return fmt.Errorf("%w: -tls-cert and -tls-key go together", errUsage)
	}
	config.Credential, err = lobbyCredential(e, *credentialFile)
	if err != nil {
		return err
	}

	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		return fmt.Errorf("-listen %s: %w", *addr, err)
	}
	defer listener.Close()
	scheme := "http"
	if *certFile != "" {
		certificate, err := loadCertificate(*certFile, *keyFile)
		if err != nil {
			return fmt.Errorf("-tls-cert and -tls-key: %w", err)
		}
		scheme, listener = "https", tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}})
	} else if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() && !config.BehindProxy && config.TrustedProxies == nil {
		fmt.Fprintln(e.stderr, "reckon lobby: without -tls-cert, anyone on the path can swap servers' keys, and servers register only with AllowInsecure")
	}
	if err := hosting.apply(e, &config, listener.Addr().(*net.TCPAddr), *addr); err != nil {
		return err
	}
	d, err := directory.Open(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()

	if relay := d.RelayAddr(); relay.IsValid() {
		fmt.Fprintln(e.stderr, "reckon lobby: STUN and TURN are on", relay, "(UDP and TCP)")
	}

	server := http.Server{
		Handler: d, ReadTimeout: 10 * time.Second, WriteTimeout: 20 * time.Second, IdleTimeout: 30 * time.Second, MaxHeaderBytes: 16 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	fmt.Fprintf(e.stdout, "%s://%s\n", scheme, listener.Addr())
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	finishing, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = server.Shutdown(finishing) // Close ends what is left
	return errors.Join(err, server.Close())
}

// loadCertificate is tls.LoadX509KeyPair for files that may have been pasted into an editor. Read as they
// are, a chain with a byte order mark or an indented part would lose that certificate without an error.
func loadCertificate(certFile, keyFile string) (tls.Certificate, error) {
	var blocks [2][]byte
	for i, file := range []string{certFile, keyFile} {
		data, err := os.ReadFile(file)
		if err != nil {
			return tls.Certificate{}, err
		}
		blocks[i], err = textfile.CleanPEM(data)
		if err != nil {
			return tls.Certificate{}, fmt.Errorf("%s: %w", file, err)
		}
	}
	return tls.X509KeyPair(blocks[0], blocks[1])
}

// lobbyCredential reads the credential from a file or the environment. There is no flag for it, since
// other users can read a command line.
func lobbyCredential(e *env, file string) (string, error) {
	text := e.getenv(lobbyCredentialVariable)
	if file != "" {
		data, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		text, err = textfile.Decode(data)
		if err != nil {
			return "", fmt.Errorf("%s: %w", file, err)
		}
	} else if text == "" {
		return "", fmt.Errorf("%w: give the secret that servers register with, in $%s or by -credential-file", errUsage, lobbyCredentialVariable)
	}
	return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")), nil
}
