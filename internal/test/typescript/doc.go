// Package typescript tests the npm package's declarations together with the output of "reckon gen ts".
package typescript
