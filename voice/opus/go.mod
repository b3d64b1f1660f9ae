module github.com/reckon/reckon/voice/opus

go 1.26.0

// Reckon itself is left out on purpose, so "go mod tidy" must not put it back. A game's own go.mod says which
// version to use, and in a checkout go.work does.
require (
	github.com/stretchr/testify v1.12.1
	gopkg.in/hraban/opus.v2 v2.0.0-20230925203106-0188a62cb302
)

require go.yaml.in/yaml/v3 v3.0.5 // indirect
