package access

import (
	"io/fs"
	"os"
	"slices"
	"time"

	"go.uber.org/zap"
)

const pollInterval = 500 * time.Millisecond

// watch reloads a set of files once they have changed and then stayed as they are for one poll.
// The wait keeps it from reading a file that is being rewritten in place, as mosquitto_passwd does.
type watch struct {
	paths        []string
	reload       func() error
	loaded, seen []fs.FileInfo
}

func newWatch(reload func() error, paths []string) *watch {
	w := &watch{paths: paths, reload: reload}
	w.loaded = w.look()
	return w
}

func (w *watch) look() []fs.FileInfo {
	infos := make([]fs.FileInfo, len(w.paths))
	for i, path := range w.paths {
		infos[i], _ = os.Stat(path) // nil for a file that is gone, which reload then reports
	}
	return infos
}

func unchanged(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size() && a.Mode() == b.Mode()
}

func (w *watch) poll(logger *zap.Logger) {
	before := w.seen
	w.seen = w.look()
	if slices.EqualFunc(w.seen, w.loaded, unchanged) || !slices.EqualFunc(w.seen, before, unchanged) {
		return
	}
	w.loaded = w.seen
	if err := w.reload(); err != nil {
		logger.Error("a changed file is not usable, so what it held before stays in force", zap.Error(err))
	} else {
		logger.Info("reloaded", zap.Strings("files", w.paths))
	}
}
