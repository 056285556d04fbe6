package pebbledb

import (
	"errors"
	"testing"

	dbm "github.com/cometbft/cometbft-db"
	"go.uber.org/zap"
)

func TestTablesAreSeparateAndSurviveReopening(t *testing.T) {
	dir := t.TempDir()
	check := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	db, err := Open(dir, zap.NewNop())
	check(err)
	b := db.LazyTable(2).NewBatch()
	for _, key := range []string{"a", "b", "c", "d"} {
		check(b.Set([]byte(key), []byte(key+key)))
	}
	check(b.Delete([]byte("c")), b.WriteSync(), b.Close())
	check(db.Table(1).Set([]byte("z"), []byte("1")), db.Table(3).SetSync([]byte("a"), []byte("3")), db.Close())
	if value, err := db.Table(1).Get([]byte("z")); value != nil || err != nil {
		t.Errorf("a closed database gave %q, %v", value, err)
	}

	db, err = Open(dir, zap.NewNop())
	check(err)
	defer db.Close()
	table := db.Table(2)
	for name, c := range map[string]struct {
		open       func(start, end []byte) (dbm.Iterator, error)
		start, end []byte
		want       string
	}{
		"all":      {table.Iterator, nil, nil, "a=aa b=bb d=dd "},
		"a range":  {table.Iterator, []byte("b"), []byte("d"), "b=bb "},
		"backward": {table.ReverseIterator, nil, nil, "d=dd b=bb a=aa "},
	} {
		it, err := c.open(c.start, c.end)
		check(err)
		got := ""
		for ; it.Valid(); it.Next() {
			got += string(it.Key()) + "=" + string(it.Value()) + " "
		}
		check(it.Error(), it.Close())
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
