// Package wasm tests Go clients in a browser. The folder client has the program that it builds for
// GOOS=js, and manual has the programs of docs/wasm.md.
package wasm
