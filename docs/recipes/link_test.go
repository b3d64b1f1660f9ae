// Package recipes_test holds the code of each recipe, and checks that it does what its page says.
package recipes_test

import (
	"time"

	"github.com/reckon/reckon/transport/netsim"
)

// far is a link with a round trip of 150 ms.
var far = netsim.Conditions{Latency: 75 * time.Millisecond}
