package entity

import (
	"errors"
	"fmt"

	"github.com/reckon/reckon/internal/proto/schema"
)

// conflict finds tags and options that are each sound, but that cannot all take effect.
func conflict(t *schema.Type, earlier []*schema.Type) error {
	layout := t.Binding.Layout
	switch {
	case layout.Position == nil && t.Tuning.Tolerance != nil && *t.Tuning.Tolerance > 0:
		return errors.New(`a Tolerance needs a field tagged net:"position"`)
	case layout.Position == nil && t.Tuning.MaxTolerance != nil && *t.Tuning.MaxTolerance > 0:
		return errors.New(`a MaxTolerance needs a field tagged net:"position"`)
	case t.Step != nil && len(t.Tiers) > 0:
		return errors.New("a type with Simulate cannot have distance tiers: remove Tier or Simulate")
	case layout.HasSmooth() && t.Step != nil:
		return errors.New("a type with Simulate cannot have smooth fields, because its step function moves them: remove the smooth option")
	case layout.HasSmooth() && t.Smoothing == schema.Snap:
		return errors.New("Snap turns smoothing off, but a field is tagged smooth: remove the smooth option, or use Interpolate or Extrapolate") //nolint:staticcheck // Snap is a name
	case layout.Position == nil || layout.Position.Dims < 3:
		return nil
	}
	for _, other := range earlier {
		if p := other.Binding.Layout.Position; p != nil && p.Dims == 3 && p.YUp != layout.Position.YUp {
			return fmt.Errorf("it and type %q disagree about which axis is up: give up=y to every 3D position, or to none", other.Name)
		}
	}
	return nil
}
