package main

import (
	"math"
	"slices"
)

// The keys that the tables use most.
const (
	keyBytes = "bytes_per_entity_tick"
	keyError = "max_error_m"
	keyTime  = "tick_ms_p50"
	keyWorst = "tick_ms_max"
	keyMB    = "server_mb"
	keyCPU   = "transport_us_per_client_tick"
	keyKB    = "kb_per_idle_connection"
)

// precisions are the two at which Reckon is quoted.
var precisions = [2]struct {
	name      string
	tolerance float64
}{{"exact to 1 cm", 0}, {"5 cm tolerance", 0.05}}

func runPeers(o options) (any, error) {
	l, err := newRunner(o.traces, true)
	if err != nil {
		return nil, err
	}
	text := l.traceTable().String() + "\n" + l.townTable().String() + "\n" + l.transportTable().String()
	return text, l.close()
}

func (l *runner) traceTable() table {
	t := table{{"Trace", "Sent by", "Largest error, m", "Bytes per entity per tick", "Times fewer bytes"}}
	for _, name := range traceNames {
		theirs := l.colyseus("trace %s", name)
		t.add(name, "Colyseus, 16-bit axes", number(theirs.get(keyError)), number(theirs.get(keyBytes)), "")
		for _, p := range precisions {
			ours := l.reckon("%s -tolerance %v", name, p.tolerance)
			bytes := ours.get(keyBytes)
			t.add("", "Reckon, "+p.name, number(ours.get(keyError)), number(bytes), number(theirs.get(keyBytes)/bytes))
		}
	}
	return t
}

// ticksFor keeps the runs short, but for the two sizes at which town is quoted.
func ticksFor(clients int) int {
	if clients == 100 || clients == 1000 {
		return 300
	}
	return 30
}

// town runs town with ten entities for each client.
func (l *runner) town(clients int, tolerance float64) figures {
	return l.reckon("town -entities %d -clients %d -ticks %d -tolerance %v", 10*clients, clients, ticksFor(clients), tolerance)
}

func (l *runner) colyseusTown(clients int) figures {
	return l.colyseus("town %d %d %d", 10*clients, clients, ticksFor(clients))
}

func (l *runner) townTable() table {
	t := table{{"Entities, clients", "Sent by", "Largest error, m", "In view", "Bytes per entity per tick", "ms per tick", "Times faster"}}
	keys := []string{keyError, "visible_per_client", keyBytes, keyTime}
	for _, clients := range []int{100, 1000} {
		theirs := l.colyseusTown(clients)
		t.add(number(float64(10*clients))+" and "+number(float64(clients)),
			slices.Concat([]string{"Colyseus, 16-bit axes"}, theirs.cells(keys...), []string{""})...)
		for _, p := range precisions {
			ours := l.town(clients, p.tolerance)
			t.add("", slices.Concat([]string{"Reckon, " + p.name}, ours.cells(keys...), []string{number(theirs.get(keyTime) / ours.get(keyTime))})...)
		}
	}
	return t
}

// closeRounds is how often Reckon and bare UDP, which are close, are measured in turn.
const closeRounds = 7

// transportMedian returns a figure of one of those.
func (l *runner) transportMedian(name, key string) float64 {
	var values []float64
	for round := range closeRounds {
		l.transport("bare", round)
		l.transport("reckon", round)
		values = append(values, l.transport(name, round).get(key))
	}
	if slices.ContainsFunc(values, math.IsNaN) {
		return math.NaN()
	}
	return quantile(values, .5)
}

func (l *runner) transportTable() table {
	t := table{{"Transport", "µs per client per tick", "Times bare UDP", "KB per idle connection"}}
	floor := l.transportMedian("bare", keyCPU)
	t.add("bare UDP with AES-GCM", number(floor), "1", number(l.transportMedian("bare", keyKB)))
	for _, ours := range [][2]string{{"reckon", "Reckon, under `replica`"}, {"alone", "Reckon, used directly"}} {
		cpu, kb := l.transportMedian(ours[0], keyCPU), l.transportMedian(ours[0], keyKB)
		t.add(ours[1], number(cpu), number(cpu/floor), number(kb))
	}
	for _, peer := range [][2]string{{"kcp", "kcp-go, unreliable, AES-GCM"}, {"quic", "quic-go datagrams"}} {
		f := l.transport(peer[0], 0)
		t.add(peer[1], number(f.get(keyCPU)), number(f.get(keyCPU)/floor), number(f.get(keyKB)))
	}
	return t
}
