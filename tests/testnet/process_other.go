//go:build !linux

package testnet

import "syscall"

// diesWithParent covers a paused process, which cannot see its standard input close:
// POSIX sends SIGHUP and SIGCONT to a stopped process group that loses its parent.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
