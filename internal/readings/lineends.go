package readings

import "io"

// lineEnds turns CR and CRLF into LF. Spreadsheets on a Mac can still end lines with CR alone.
type lineEnds struct {
	source  io.Reader
	afterCR bool
}

func (l *lineEnds) Read(p []byte) (kept int, err error) {
	n, err := l.source.Read(p)
	for _, c := range p[:n] {
		repeats := l.afterCR && c == '\n'
		if l.afterCR = c == '\r'; l.afterCR {
			c = '\n'
		}
		if !repeats {
			p[kept] = c
			kept++
		}
	}
	return kept, err
}
