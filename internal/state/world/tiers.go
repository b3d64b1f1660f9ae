package world

import (
	"math"

	"github.com/reckon/reckon/internal/proto/schema"
)

// tierMargin keeps an entity at a tier's edge from changing back and forth.
const tierMargin = 1.1

// TierReach is the squares of the distances between which an entity stays in a tier: beyond Near, and up to Far.
type TierReach struct{ Near, Far float64 }

// tierReaches returns the reach of each of a type's tiers. Tier 0 is within the first that it declares.
func tierReaches(tiers []schema.Tier) (reaches [schema.MaxTiers + 1]TierReach) {
	for tier := range reaches {
		reaches[tier] = TierReach{math.Inf(-1), math.Inf(1)}
	}
	for i, tier := range tiers {
		far := tier.Beyond * tierMargin
		reaches[i].Far, reaches[i+1].Near = far*far, tier.Beyond*tier.Beyond
	}
	return reaches
}

// TierAt returns the tier of an entity of some kind for the square of its distance, given the present one.
func (w *World) TierAt(kind uint16, squared float64, tier uint8) uint8 {
	reaches := &w.TierReaches[kind]
	for squared <= reaches[tier].Near {
		tier--
	}
	for squared > reaches[tier].Far {
		tier++
	}
	return tier
}
