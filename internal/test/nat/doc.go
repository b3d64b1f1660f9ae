// Package nat tests package mesh and "reckon lobby" as separate processes, behind real NATs that are made
// of Linux's network namespaces and nftables. It needs root.
package nat
