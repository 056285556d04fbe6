package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// auditProgress draws a bar on a terminal, and elsewhere writes a line now and then.
type auditProgress struct {
	out      io.Writer
	bar      *progressbar.ProgressBar
	nextLine time.Time
}

const progressLineInterval = 5 * time.Second

func newAuditProgress(out io.Writer) *auditProgress {
	return &auditProgress{out: out, nextLine: time.Now().Add(progressLineInterval)}
}

func (p *auditProgress) show(done, total uint64) {
	if file, ok := p.out.(*os.File); ok && p.bar == nil && term.IsTerminal(int(file.Fd())) {
		p.bar = progressbar.NewOptions64(int64(total), progressbar.OptionSetWriter(p.out), progressbar.OptionSetWidth(20),
			progressbar.OptionSetDescription("auditing"), progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond))
	}
	if p.bar != nil {
		_ = p.bar.Set64(int64(done))
	} else if time.Now().After(p.nextLine) {
		fmt.Fprintf(p.out, "%d of %d records checked\n", done, total)
		p.nextLine = time.Now().Add(progressLineInterval)
	}
}

func (p *auditProgress) erase() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
