//go:build !linux

package machine

var kinds []kind
