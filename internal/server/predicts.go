package server

import (
	"errors"

	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
)

// mismatch is a type and an input for which only one end has called Predict.
type mismatch struct {
	stepped  *schema.Type
	input    int
	onServer bool
}

var errPredicts = errors.New("the client predicts a type or an input that the schema lacks")

// handlePredicts compares the step functions that a client says it has with the room's. A difference
// is logged and no more, since a bot or an older client may well play without them.
func (p *Peer) handlePredicts(body []byte) error {
	r, types := p.room, p.room.server.schema.Types()
	p.link.BodyBytes += len(body)
	var report []wire.Predicted
	if err := msgpack.Unmarshal(body, &report); err != nil {
		return err
	}
	if len(report) > len(r.inputs.byInput) {
		return errPredicts
	}
	for _, predicted := range report {
		if predicted.Input < 0 || predicted.Input >= len(r.inputs.byInput) {
			return errPredicts
		}
		onClient := map[*schema.Type]bool{}
		for _, index := range predicted.Types {
			if index < 0 || index >= len(types) {
				return errPredicts
			}
			onClient[types[index]] = true
		}
		for _, t := range types {
			h := &r.inputs.byInput[predicted.Input]
			if onServer := h.Steps[t] != nil || h.TickSteps[t] != nil; onServer != onClient[t] {
				r.logMismatch(mismatch{t, predicted.Input, onServer})
			}
		}
	}
	return nil
}

func (r *Room) logMismatch(m mismatch) {
	if r.inputs.mismatches[m] {
		return
	}
	if r.inputs.mismatches == nil {
		r.inputs.mismatches = map[mismatch]bool{}
	}
	r.inputs.mismatches[m] = true
	text := "reckon: a client calls Predict and the server does not, so the step runs on neither: call it on both"
	if m.onServer {
		text = "reckon: the server calls Predict and a client does not, so that player's moves show a round trip late: call it on both"
	}
	r.server.config.Logger.Warn(text, "type", m.stepped.Name, "input", r.server.schema.Inputs()[m.input].Layout.Name, "room", r.name)
}
