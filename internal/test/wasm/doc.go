// Package wasm tests Go clients in a browser. The folder client has the program that it builds for GOOS=js.
package wasm
