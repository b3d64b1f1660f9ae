package udp

import (
	"crypto/fips140"
	"runtime"

	"golang.org/x/sys/cpu"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp/internal/session"
)

// hasAES reports whether Go runs AES-GCM on this processor's own instructions. Without them it is
// slow, and its timing depends on the key.
var hasAES = runtime.GOARCH == "amd64" && cpu.X86.HasAES && cpu.X86.HasPCLMULQDQ ||
	cpu.ARM64.HasAES && cpu.ARM64.HasPMULL || cpu.S390X.HasAESGCM || cpu.PPC64.IsPOWER8

// cipherFor picks a client's cipher. The two differ in the size of their tags, so a socket that may be
// simulated gets the same one on every machine.
func cipherFor(s transport.Socket) session.Cipher {
	if _, bound := s.(*socket); bound && !hasAES && !fips140.Enabled() {
		return session.ChaChaPoly
	}
	return session.AESGCM
}
