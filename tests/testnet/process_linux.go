package testnet

import "syscall"

// diesWithParent covers a paused process, which cannot see its standard input close.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
