package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	runPlannedClients()
	os.Exit(m.Run())
}

func TestTownRunsOnRealSockets(t *testing.T) {
	f := measure(t, "town-udp -entities 200 -clients 6 -ticks 10 -workers 2 -with all")
	require.EqualValues(t, 6, f.get("clients"))
	require.Positive(t, f.get("udp_payload_bytes_s"))
	require.Positive(t, f.get("visible_per_client"))
}

func TestAClientOnRealSocketsThatHoldsNothingFailsTheAudit(t *testing.T) {
	plan := clientsPlan{Entities: 200, Clients: 1, Ticks: 1}
	town, err := loadTown(plan.options(), true)
	require.NoError(t, err)
	g := town.game(plan.options())
	truth, err := g.finalState()
	require.NoError(t, err)
	s, err := newSocketServer(g.script)
	require.NoError(t, err)
	defer s.manager.Close()
	plan.Address = s.listener.Addr().String()
	clients, err := plan.dial(g.schema)
	require.NoError(t, err)
	defer clients[0].Close()
	require.ErrorContains(t, g.auditAll(plan, clients, truth), "missing from the client")
}
